#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/result.h"
#include "dead_letters/erase.h"
#include "postgres/connection.h"
#include "postgres/wire.h"
#include "replica/lease.h"

namespace sidepost::outbox {

// Cancels the unsent, parked and delayed entries of the outbox rows `ids`, and clears the rows'
// personal data.
Result<dead_letters::EraseCounts> EraseRows(postgres::Connection& database,
                                            const std::vector<postgres::Uuid>& ids);

// Counts the EraseRows() calls whose cancelled events may still be in the memory of a relay that
// holds the lease, and notifies that relay.
Result<std::int64_t> CountUnconfirmedCancellations(postgres::Connection& database);

// For the holder of the relay's `lease`, while it has no session. If events were cancelled, calls
// `purge_producer`, which must discard every queued record, and then confirms the cancellations.
Status ConfirmCancellations(postgres::Connection& database, replica::Lease& lease,
                            const std::function<void()>& purge_producer);

}  // namespace sidepost::outbox
