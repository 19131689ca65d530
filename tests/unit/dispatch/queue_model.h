// An in-memory reference model of the queue's SQL statements.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "dispatch/queue_step.h"

namespace sidepost::dispatch {

class QueueModel {
 public:
  struct Row {
    DeliveryAttempt attempt;
    std::size_t wire_bytes = 0;
    bool is_locked = false;  // By an open transaction of the application.
  };

  void AppendRow(OrderKey key, std::size_t wire_bytes) {
    ++newest_position;
    rows[newest_position] = {.attempt = {.key = key,
                                         .position = newest_position,
                                         .nonce = ++last_nonce_,
                                         .topic = "t",
                                         .inbox_seq = newest_position},
                             .wire_bytes = wire_bytes};
  }

  QueueStepResult RunStep(const QueueStep& step, Instant now) {
    QueueStepResult result;
    for (const Settlement& settlement : step.settlements) {
      result.settlement_results.push_back(ApplySettlement(settlement, now));
    }
    if (step.reads.position_scan) {
      result.position_scan = RunPositionScan(step.reads, *step.reads.position_scan);
    }
    std::erase_if(holds_, [&](const auto& item) {
      const auto& [key, hold] = item;
      const bool should_delete = hold.due_at <= now && ContainsKey(step.due_hold_shards, key) &&
                                 result.deleted_holds.size() < step.max_due_holds;
      if (should_delete) result.deleted_holds.push_back({key, hold.position});
      return should_delete;
    });
    if (step.max_due_holds > 0) result.next_hold_due_in = GetNextHoldDueIn(now);
    for (const auto& [position, row] : rows) {
      const DeliveryAttempt& attempt = row.attempt;
      if (ContainsKey(step.probe_key_shards, attempt.key) && attempt.failure_count == 0 &&
          !holds_.contains(attempt.key)) {
        result.probe_key = attempt.key;
      }
    }
    std::size_t byte_count = 0;
    for (const ReadPlan::KeyScan& scan : step.reads.key_scans) {
      result.key_scans.push_back(RunKeyScan(step.reads, scan, byte_count));
    }
    return result;
  }

  [[nodiscard]] std::optional<Duration> GetNextHoldDueIn(Instant now) const {
    Instant earliest = Instant::max();
    for (const auto& [key, hold] : holds_) earliest = std::min(earliest, hold.due_at);
    return holds_.empty() ? std::nullopt : std::optional(GetInterval(now, earliest));
  }

  // Whether `attempt` is for the first row of its key, and the key has no hold.
  [[nodiscard]] bool IsDeliverable(const DeliveryAttempt& attempt) const {
    const auto first_row = std::ranges::find(
        rows, attempt.key, [](const auto& row) { return row.second.attempt.key; });
    return first_row != rows.end() && first_row->first == attempt.position &&
           !holds_.contains(attempt.key);
  }

  std::map<QueuePosition, Row> rows;
  std::set<QueuePosition> finished_positions;
  std::map<QueuePosition, int> dead_letter_attempt_counts;
  std::set<QueuePosition> conflict_positions;
  QueuePosition newest_position = 0;

 private:
  struct Hold {
    QueuePosition position;
    Instant due_at;
  };

  SettlementResult ApplySettlement(const Settlement& settlement, Instant now) {
    using Action = Settlement::Action;
    const DeliveryAttempt& attempt = settlement.attempt;
    if (settlement.IsConflict()) {
      const bool is_new = finished_positions.contains(attempt.position) &&
                          conflict_positions.insert(attempt.position).second;
      return is_new ? SettlementResult::kApplied : SettlementResult::kNotFound;
    }
    const auto it = rows.find(attempt.position);
    if (it == rows.end() || it->second.attempt.nonce != attempt.nonce) {
      return settlement.IsBulk() ? SettlementResult::kApplied : SettlementResult::kNotFound;
    }
    Row& row = it->second;
    if (settlement.IsBulk() && (row.is_locked || settlement.action == Action::kConfirm)) {
      return SettlementResult::kNotDeleted;
    }
    if (row.is_locked) return SettlementResult::kLocked;
    const int failure_count = attempt.failure_count + (settlement.action == Action::kFail ? 1 : 0);
    const bool is_dead_letter = !settlement.dead_letter_reason.empty();
    if (is_dead_letter) dead_letter_attempt_counts[attempt.position] = failure_count;
    if (settlement.action == Action::kFinish || is_dead_letter) {
      if (!is_dead_letter) finished_positions.insert(attempt.position);
      rows.erase(it);
      return SettlementResult::kApplied;
    }
    row.attempt.nonce = ++last_nonce_;
    row.attempt.failure_count = failure_count;
    row.attempt.interruption_count = attempt.interruption_count;
    if (settlement.retry_delay) {
      holds_[attempt.key] = {attempt.position, now + *settlement.retry_delay};
    }
    return SettlementResult::kApplied;
  }

  [[nodiscard]] PositionScanResult RunPositionScan(const ReadPlan& plan,
                                                   const ReadPlan::PositionScan& scan) const {
    PositionScanResult result{.last_position = scan.after_position};
    std::size_t byte_count = 0;
    for (auto it = rows.upper_bound(scan.after_position); it != rows.end(); ++it) {
      const auto& [attempt, wire_bytes, is_locked] = it->second;
      if (!ContainsKey(scan.shards, attempt.key) || holds_.contains(attempt.key) ||
          std::ranges::count(scan.excluded_keys, attempt.key) > 0) {
        continue;
      }
      byte_count += wire_bytes;
      if (byte_count > plan.max_bytes) result.next_row_bytes = wire_bytes;
      result.has_more =
          std::ssize(result.entries) == plan.max_position_scan_rows || byte_count > plan.max_bytes;
      if (result.has_more) return result;
      result.last_position = attempt.position;
      result.entries.push_back({.attempt = attempt, .wire_bytes = wire_bytes});
    }
    result.last_position = newest_position;
    return result;
  }

  // `byte_count` accumulates over all key scans of one step.
  KeyScanResult RunKeyScan(const ReadPlan& plan, const ReadPlan::KeyScan& scan,
                           std::size_t& byte_count) const {
    KeyScanResult result{.key = scan.key};
    if (holds_.contains(scan.key)) return result;
    for (auto it = rows.upper_bound(scan.after_position); it != rows.end(); ++it) {
      const auto& [attempt, wire_bytes, is_locked] = it->second;
      if (attempt.key != scan.key) continue;
      result.has_more = std::ssize(result.entries) == plan.max_rows_per_key_scan;
      if (result.has_more) break;
      const bool was_within_limit = byte_count <= plan.max_bytes;
      byte_count += wire_bytes;
      result.has_more = byte_count > plan.max_bytes;
      if (result.has_more && was_within_limit) result.next_row_bytes = wire_bytes;
      if (result.has_more) break;
      result.entries.push_back({.attempt = attempt, .wire_bytes = wire_bytes});
    }
    return result;
  }

  std::map<OrderKey, Hold> holds_;
  std::int64_t last_nonce_ = 0;
};

}  // namespace sidepost::dispatch
