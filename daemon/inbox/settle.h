#pragma once

// The statements with which a shard's owner writes to the tables queue, holds and finished.

#include <cstdint>
#include <string_view>

#include "base/time.h"
#include "postgres/statement.h"

namespace sidepost::inbox {

// One element of each array for each queue row.
struct BulkFinishInput {
  postgres::Array<std::int64_t> positions;
  postgres::Array<std::int64_t> nonces;
  postgres::Array<bool> should_delete;  // If false, only tests whether the row still exists.
};

// Finishes messages without waiting for a row lock. Returns the column `input_index` (from 0) for
// each input row that exists and was not deleted.
postgres::Statement BuildBulkFinishStatement(int handler_id, BulkFinishInput input);

// The arguments of private.settle_attempt(); one element of each array for each queue row.
struct SettleAttemptsInput {
  postgres::Array<std::int64_t> positions;
  postgres::Array<std::int64_t> nonces;
  postgres::Array<bool> should_finish;
  postgres::Array<int> failure_counts;
  postgres::Array<int> interruption_counts;
  postgres::Array<std::string_view> errors;
  postgres::Array<std::string_view> dead_letter_reasons;
  postgres::Array<Duration> retry_delays;
};

// Returns the column `result` for each input row, in order: "applied", "not_found" or "locked".
postgres::Statement BuildSettleAttemptsStatement(int handler_id, SettleAttemptsInput input);

// The arguments of private.record_outcome_conflict(); one element of each array for each attempt.
struct OutcomeConflictsInput {
  postgres::Array<std::int64_t> inbox_seqs;
  postgres::Array<int> prior_finish_counts;
  postgres::Array<std::string_view> errors;
};

// Returns the column `result` for each input row, in order: "applied" or "not_found".
postgres::Statement BuildRecordOutcomeConflictsStatement(int handler_id,
                                                         OutcomeConflictsInput input);

// Deletes at most `max_holds` holds that are due, unlocked and in the shards of `shard_mask`.
// Returns their columns `order_key` and `position`.
postgres::Statement BuildDeleteDueHoldsStatement(int handler_id, std::uint64_t shard_mask,
                                                 int max_holds);

}  // namespace sidepost::inbox
