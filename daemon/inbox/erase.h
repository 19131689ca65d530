#pragma once

#include <cstdint>
#include <vector>

#include "base/result.h"
#include "dead_letters/erase.h"
#include "postgres/connection.h"

namespace sidepost::inbox {

// Deletes the queue rows of the inbox rows `seqs` and clears their personal data. An inbox row with
// a locked queue row is not erased, because it is delivered again if the lock's holder rolls back.
// The transaction must hold the queue lock.
Result<dead_letters::EraseCounts> EraseRows(postgres::Connection& database,
                                            const std::vector<std::int64_t>& seqs);

}  // namespace sidepost::inbox
