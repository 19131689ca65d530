#include "inbox/settle.h"

#include <utility>

#include "inbox/settle.sql.h"

namespace sidepost::inbox {

postgres::Statement BuildBulkFinishStatement(int handler_id, BulkFinishInput input) {
  return postgres::Statement(sql::kBulkFinish, handler_id, std::move(input.positions),
                             std::move(input.nonces), std::move(input.should_delete));
}

postgres::Statement BuildSettleAttemptsStatement(int handler_id, SettleAttemptsInput input) {
  return postgres::Statement(sql::kSettleAttempts, handler_id, std::move(input.positions),
                             std::move(input.nonces), std::move(input.should_finish),
                             std::move(input.failure_counts), std::move(input.interruption_counts),
                             std::move(input.errors), std::move(input.dead_letter_reasons),
                             std::move(input.retry_delays));
}

postgres::Statement BuildRecordOutcomeConflictsStatement(int handler_id,
                                                         OutcomeConflictsInput input) {
  return postgres::Statement(sql::kRecordOutcomeConflicts, handler_id, std::move(input.inbox_seqs),
                             std::move(input.prior_finish_counts), std::move(input.errors));
}

postgres::Statement BuildDeleteDueHoldsStatement(int handler_id, std::uint64_t shard_mask,
                                                 int max_holds) {
  return postgres::Statement(sql::kDeleteDueHolds, handler_id,
                             static_cast<std::int64_t>(shard_mask), max_holds);
}

}  // namespace sidepost::inbox
