#pragma once

// Executes the commands that read entries with their events.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "base/result.h"
#include "postgres/connection.h"
#include "postgres/statement.h"
#include "relay/commands.h"
#include "relay/events.h"
#include "relay/unread_ranges.h"

namespace sidepost::relay {

struct ReadContext {
  postgres::Connection& database;
  std::int64_t epoch;  // A read fails with kStale if the database has another.
  std::size_t max_message_bytes;
};

// `while_waiting` runs after the query is sent. The result's notify_lock is not set.
Result<LogReadResult> ReadLogEntries(const ReadContext& context, const command::ReadLog& read,
                                     const std::function<void()>& while_waiting);

Result<ParkedReadResult> ReadParkedEntries(const ReadContext& context,
                                           const command::ReadParked& read);

// Binds two arrays: each range's begin, and its end. An unbounded end is bound as `unbounded_end`.
void BindRanges(std::span<const PositionRange> ranges, std::optional<LogPosition> unbounded_end,
                postgres::Statement& statement);

}  // namespace sidepost::relay
