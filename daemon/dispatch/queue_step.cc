#include "dispatch/queue_step.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "dispatch/queue_step.sql.h"
#include "inbox/settle.h"
#include "message/fields.h"

namespace sidepost::dispatch {
namespace {

// A position scan covers at most this many positions, which bounds its duration when its filters
// exclude most rows.
constexpr QueuePosition kMaxPositionScanRange = 20'000;

std::string BuildScanSql(std::string_view scan_sql) {
  return fmt::format(
      fmt::runtime(sql::kJoinMessages), fmt::arg("scan", scan_sql),
      fmt::arg("text_fields", message::FormatFieldList("{name}", &message::TextField::is_in_api)));
}

std::optional<postgres::StatementId> AddBulkFinish(const QueueStep& step, postgres::Batch& batch) {
  inbox::BulkFinishInput input;
  for (const Settlement& settlement : step.settlements) {
    if (!settlement.IsBulk()) continue;
    input.positions.Add(settlement.attempt.position);
    input.nonces.Add(settlement.attempt.nonce);
    input.should_delete.Add(settlement.action == Settlement::Action::kFinish);
  }
  if (input.positions.size() == 0) return std::nullopt;
  return batch.Add(inbox::BuildBulkFinishStatement(step.handler_id, std::move(input)));
}

std::optional<postgres::StatementId> AddSettleAttempts(const QueueStep& step,
                                                       postgres::Batch& batch) {
  inbox::SettleAttemptsInput input;
  for (const Settlement& settlement : step.settlements) {
    if (settlement.IsBulk() || settlement.IsConflict()) continue;
    input.positions.Add(settlement.attempt.position);
    input.nonces.Add(settlement.attempt.nonce);
    input.should_finish.Add(settlement.action == Settlement::Action::kFinish);
    input.failure_counts.Add(settlement.GetFailureCount());
    input.interruption_counts.Add(settlement.attempt.interruption_count);
    input.errors.Add(settlement.error);
    input.dead_letter_reasons.Add(settlement.dead_letter_reason);
    input.retry_delays.AddOptional(settlement.retry_delay);
  }
  if (input.positions.size() == 0) return std::nullopt;
  return batch.Add(inbox::BuildSettleAttemptsStatement(step.handler_id, std::move(input)));
}

std::optional<postgres::StatementId> AddOutcomeConflicts(const QueueStep& step,
                                                         postgres::Batch& batch) {
  if (std::ranges::none_of(step.settlements, &Settlement::IsConflict)) return std::nullopt;
  inbox::OutcomeConflictsInput input;
  for (const Settlement& settlement : step.settlements) {
    if (!settlement.IsConflict()) continue;
    input.inbox_seqs.Add(settlement.attempt.inbox_seq);
    input.prior_finish_counts.Add(settlement.attempt.prior_finish_count);
    input.errors.Add(settlement.error);
  }
  return batch.Add(inbox::BuildRecordOutcomeConflictsStatement(step.handler_id, std::move(input)));
}

// Stores the column `result` of rows[i] in decoded[indexes[i]].
void DecodeResultColumn(const postgres::Rows& rows, const std::vector<std::size_t>& indexes,
                        std::vector<SettlementResult>& decoded) {
  const postgres::Column result_column = rows.GetColumn("result");
  for (std::size_t i = 0; i < indexes.size(); ++i) {
    const std::string_view result = rows[i].GetText(result_column);
    if (result == "not_found") decoded[indexes[i]] = SettlementResult::kNotFound;
    if (result == "locked") decoded[indexes[i]] = SettlementResult::kLocked;
  }
}

std::vector<SettlementResult> DecodeSettlementResults(const QueueStep& step,
                                                      const QueueStepCodec::StatementIds& ids,
                                                      const postgres::BatchResults& results) {
  // Indexes into step.settlements, in the order of each statement's input.
  std::vector<std::size_t> bulk_indexes;
  std::vector<std::size_t> row_lock_indexes;
  std::vector<std::size_t> conflict_indexes;
  for (std::size_t i = 0; i < step.settlements.size(); ++i) {
    const Settlement& settlement = step.settlements[i];
    if (settlement.IsConflict()) {
      conflict_indexes.push_back(i);
    } else {
      (settlement.IsBulk() ? bulk_indexes : row_lock_indexes).push_back(i);
    }
  }
  std::vector<SettlementResult> decoded(step.settlements.size(), SettlementResult::kApplied);
  if (ids.bulk_finish) {
    const postgres::Rows& rows = results[*ids.bulk_finish];
    const postgres::Column input_index = rows.GetColumn("input_index");
    for (const postgres::Row row : rows) {
      decoded[bulk_indexes.at(static_cast<std::size_t>(row.GetInt(input_index)))] =
          SettlementResult::kNotDeleted;
    }
  }
  if (ids.settle_attempts)
    DecodeResultColumn(results[*ids.settle_attempts], row_lock_indexes, decoded);
  if (ids.outcome_conflicts) {
    DecodeResultColumn(results[*ids.outcome_conflicts], conflict_indexes, decoded);
  }
  return decoded;
}

}  // namespace

QueueStepCodec::StatementIds QueueStepCodec::EncodeStep(const QueueStep& step,
                                                        postgres::Batch& batch) {
  static const std::string kPositionScanSql = BuildScanSql(sql::kPositionScan);
  static const std::string kKeyScanSql = BuildScanSql(sql::kKeyScan);
  const ReadPlan& reads = step.reads;
  const auto max_bytes = static_cast<std::int64_t>(reads.max_bytes);

  StatementIds ids;
  ids.bulk_finish = AddBulkFinish(step, batch);
  ids.settle_attempts = AddSettleAttempts(step, batch);
  ids.outcome_conflicts = AddOutcomeConflicts(step, batch);
  if (const auto& scan = reads.position_scan) {
    const QueuePosition last_position = scan->after_position + kMaxPositionScanRange;
    ids.scan_bounds =
        batch.Add(sql::kGetScanBounds, step.handler_id, scan->after_position, last_position);
    ids.position_scan = batch.Add(kPositionScanSql, step.handler_id, max_bytes,
                                  reads.max_position_scan_rows, scan->after_position, last_position,
                                  static_cast<std::int64_t>(scan->shards), scan->excluded_keys);
  }
  if (step.max_due_holds > 0) {
    ids.delete_due_holds = batch.Add(inbox::BuildDeleteDueHoldsStatement(
        step.handler_id, step.due_hold_shards, static_cast<int>(step.max_due_holds)));
    ids.next_hold_due = batch.Add(sql::kGetNextHoldDue, step.handler_id,
                                  static_cast<std::int64_t>(step.due_hold_shards));
  }
  if (!reads.key_scans.empty()) {
    postgres::Array<OrderKey> keys;
    postgres::Array<QueuePosition> after_positions;
    for (const auto [key, after_position] : reads.key_scans) {
      keys.Add(key);
      after_positions.Add(after_position);
    }
    ids.key_scans = batch.Add(kKeyScanSql, step.handler_id, max_bytes, reads.max_rows_per_key_scan,
                              std::move(keys), std::move(after_positions));
  }
  if (step.probe_key_shards != 0) {
    ids.probe_key = batch.Add(sql::kFindProbeKey, step.handler_id,
                              static_cast<std::int64_t>(step.probe_key_shards));
  }
  return ids;
}

QueueStepResult QueueStepCodec::DecodeStepResult(const QueueStep& step, const StatementIds& ids,
                                                 const postgres::BatchResults& results) {
  QueueStepResult result{.settlement_results = DecodeSettlementResults(step, ids, results)};
  if (ids.position_scan) {
    result.position_scan = DecodePositionScan(step.reads, results[*ids.scan_bounds].front(),
                                              results[*ids.position_scan]);
  }
  if (ids.delete_due_holds) {
    const postgres::Rows& rows = results[*ids.delete_due_holds];
    const postgres::Column order_key = rows.GetColumn("order_key");
    const postgres::Column position = rows.GetColumn("position");
    for (const postgres::Row row : rows) {
      result.deleted_holds.push_back({row.GetInt(order_key), row.GetInt(position)});
    }
    result.next_hold_due_in =
        results[*ids.next_hold_due].front().GetOptional<Duration>("next_hold_due_in");
  }
  if (ids.key_scans) result.key_scans = DecodeKeyScans(step.reads, results[*ids.key_scans]);
  if (ids.probe_key && !results[*ids.probe_key].empty()) {
    result.probe_key = results[*ids.probe_key].front().GetInt("order_key");
  }
  return result;
}

PositionScanResult QueueStepCodec::DecodePositionScan(const ReadPlan& plan, postgres::Row bounds,
                                                      const postgres::Rows& rows) {
  QueueRowDecoder decoder(rows, topic_names_, payloads_);
  PositionScanResult result{.has_more = std::cmp_equal(rows.size(), plan.max_position_scan_rows)};
  result.entries.reserve(rows.size());
  for (const postgres::Row row : rows) {
    if (!decoder.IsWithinByteLimit(row)) {
      result.has_more = true;
      result.next_row_bytes = decoder.GetRowBytes(row);
      break;
    }
    result.last_position = decoder.GetPosition(row);
    decoder.AppendEntry(row, result.entries);
  }
  if (result.has_more) return result;
  // `bounds` was read before `rows`, so every row up to the bound was visible to the scan.
  const auto next_position = bounds.GetOptional<QueuePosition>("first_position_after_range");
  result.last_position = std::max(
      result.last_position, next_position ? *next_position - 1 : bounds.GetInt("newest_position"));
  result.has_more = next_position.has_value();
  return result;
}

// `rows` is grouped by key, in the order of plan.key_scans.
std::vector<KeyScanResult> QueueStepCodec::DecodeKeyScans(const ReadPlan& plan,
                                                          const postgres::Rows& rows) {
  QueueRowDecoder decoder(rows, topic_names_, payloads_);
  std::vector<KeyScanResult> results;
  postgres::Row row = rows.begin();
  const postgres::Row end = rows.end();
  bool is_past_byte_limit = false;
  for (const ReadPlan::KeyScan& scan : plan.key_scans) {
    KeyScanResult& result = results.emplace_back(KeyScanResult{.key = scan.key});
    for (int row_count = 1; row != end && decoder.GetOrderKey(row) == scan.key;
         ++row, ++row_count) {
      result.has_more |= row_count == plan.max_rows_per_key_scan || !decoder.IsWithinByteLimit(row);
      if (!decoder.IsWithinByteLimit(row) && !std::exchange(is_past_byte_limit, true)) {
        result.next_row_bytes = decoder.GetRowBytes(row);
      }
      decoder.AppendEntry(row, result.entries);
    }
  }
  return results;
}

}  // namespace sidepost::dispatch
