#pragma once

#include <cstdint>
#include <vector>

#include "base/result.h"
#include "postgres/connection.h"

namespace sidepost::dead_letters {

struct EraseCounts {
  std::int64_t erased_count = 0;
  std::int64_t cancelled_count = 0;  // Pending sends or deliveries of the erased rows.
};

// Clears the personal data of the dead letters `ids`, including their row copies.
Result<EraseCounts> EraseRows(postgres::Connection& database, const std::vector<std::int64_t>& ids);

}  // namespace sidepost::dead_letters
