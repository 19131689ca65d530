#pragma once

// A model of the outbox tables, of the transactions that write them, and of the relay's statements.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "relay/commands.h"
#include "relay/events.h"
#include "relay/pending_entry_tracker.h"

namespace sidepost::relay::simulation {

using EventIndex = std::size_t;  // In PostgresModel::events().

struct ModelEvent {
  std::string topic;
  std::optional<std::string> key;
  std::size_t bytes = 0;
  std::optional<Instant> deliver_at;
  bool is_rejected_by_broker = false;
  int failure_count = 0;  // The broker fails this many attempts with a retriable error.
  bool is_committed = false;
};

inline EventIndex ToEventIndex(const message::Id& id) {
  EventIndex index = 0;
  std::memcpy(&index, id.data(), sizeof index);
  return index;
}

class PostgresModel {
 public:
  struct ParkedRow {
    int attempts = 0;
    std::optional<Instant> due_at;
  };
  struct Tables {
    std::map<LogPosition, EventIndex> log;
    std::multimap<Instant, EventIndex> delayed;
    std::map<std::pair<std::string, LogPosition>, ParkedRow> parked;
    std::multiset<EventIndex> dead_letters;
    std::vector<PositionRange> cursor{{.begin = 1, .end = kUnboundedPosition}};
  };

  explicit PostgresModel(std::size_t max_row_bytes) : max_row_bytes_(max_row_bytes) {}

  // Starts a transaction that has allocated its positions. It locks its keys until it ends, so an
  // event whose key another transaction has locked is left out. Event indexes thus follow each
  // key's commit order.
  void BeginTransaction(std::vector<ModelEvent> events) {
    std::erase_if(events, [this](const ModelEvent& event) { return IsKeyLocked(event); });
    Transaction& transaction = transactions_[next_transaction_id_++];
    for (ModelEvent& event : events) {
      transaction.emplace_back(event.deliver_at ? 0 : next_position_++, events_.size());
      events_.push_back(std::move(event));
    }
  }

  void EndTransaction(std::size_t index, bool must_commit) {
    const auto found = std::next(transactions_.begin(), static_cast<std::ptrdiff_t>(index));
    const Transaction transaction = std::move(transactions_.extract(found).mapped());
    if (!must_commit) return;
    FlushWal();
    for (const auto& [position, event_index] : transaction) {
      ModelEvent& event = events_[event_index];
      event.is_committed = true;
      if (event.deliver_at) {
        tables_.delayed.emplace(*event.deliver_at, event_index);
      } else {
        tables_.log.emplace(position, event_index);
      }
    }
  }

  // Aborts the open transactions and loses the checkpoints since the last WAL flush.
  void SimulateCrash() {
    transactions_.clear();
    if (flushed_tables_) tables_ = *std::exchange(flushed_tables_, std::nullopt);
  }

  void SetPaused(bool is_paused) {
    FlushWal();
    is_paused_ = is_paused;
  }

  std::optional<EntryBatch> ReadLog(const command::ReadLog& read) {
    std::vector<SelectedRow> rows;
    for (const auto& [begin, end] : read.ranges) {
      for (auto row = tables_.log.lower_bound(begin);
           row != tables_.log.end() && row->first < end && rows.size() < read.row_limit; ++row) {
        rows.push_back({.position = row->first});
        if (read.is_by_ctid && events_[row->second].bytes > kMaxCtidRowBytes) return std::nullopt;
      }
    }
    return BuildEntryBatch(rows, read.is_by_ctid ? SIZE_MAX : read.byte_limit);
  }

  EntryBatch ReadParked(const command::ReadParked& read, Instant now) {
    std::vector<SelectedRow> rows;
    for (auto row = tables_.parked.upper_bound({std::string(read.topic), read.after});
         row != tables_.parked.end() && row->first.first == read.topic &&
         rows.size() < read.row_limit;
         ++row) {
      rows.push_back({.position = row->first.second,
                      .attempts = row->second.attempts,
                      .is_held = row->second.due_at > now});
    }
    return BuildEntryBatch(rows, read.byte_limit);
  }

  CheckpointResult CommitCheckpoint(const command::Checkpoint& checkpoint, Instant now) {
    if (!flushed_tables_) flushed_tables_ = tables_;
    ApplyWrites(checkpoint.writes, now);
    if (!checkpoint.cursor.empty()) tables_.cursor = checkpoint.cursor;

    CheckpointResult result;
    result.transaction_id = next_transaction_id_++;
    if (checkpoint.must_list_parked_topics) result.parked_topics = ListParkedTopics();
    for (const auto& [key, row] : tables_.parked) {
      if (checkpoint.must_count_holds && row.due_at > now) ++result.hold_counts[key.first];
    }
    auto& delayed = tables_.delayed;
    if (!delayed.empty()) result.next_delayed_in = GetInterval(now, delayed.begin()->first);
    while (!delayed.empty() && delayed.begin()->first <= now) {
      tables_.log.emplace(next_position_++, delayed.extract(delayed.begin()).mapped());
    }
    if (checkpoint.is_durable) FlushWal();
    return result;
  }

  [[nodiscard]] TopicSet ListParkedTopics() const {
    TopicSet topics;
    for (const auto& [key, row] : tables_.parked) topics.insert(key.first);
    return topics;
  }

  [[nodiscard]] TransactionId GetSnapshotXmin() const {
    return transactions_.empty() ? next_transaction_id_ : transactions_.begin()->first;
  }

  // Whether nothing is delayed or parked, and the stored cursor has no holes and is past the log.
  [[nodiscard]] bool IsDrained() const {
    return tables_.delayed.empty() && tables_.parked.empty() && tables_.cursor.size() == 1 &&
           tables_.log.lower_bound(tables_.cursor.front().begin) == tables_.log.end();
  }

  [[nodiscard]] const std::deque<ModelEvent>& events() const { return events_; }
  [[nodiscard]] const Tables& tables() const { return tables_; }
  [[nodiscard]] bool is_paused() const { return is_paused_; }
  [[nodiscard]] std::size_t open_transaction_count() const { return transactions_.size(); }

  // The memory of the batches that were read and are not destroyed yet.
  [[nodiscard]] std::size_t allocated_bytes() const { return allocated_bytes_; }

 private:
  using Transaction = std::vector<std::pair<LogPosition, EventIndex>>;
  struct SelectedRow {
    LogPosition position = 0;
    int attempts = 0;
    bool is_held = false;
  };

  void FlushWal() { flushed_tables_.reset(); }

  [[nodiscard]] bool IsKeyLocked(const ModelEvent& event) const {
    for (const auto& [id, transaction] : transactions_) {
      for (const auto& [position, index] : transaction) {
        if (event.key && events_[index].key == event.key && events_[index].topic == event.topic) {
          return true;
        }
      }
    }
    return false;
  }

  void ApplyWrites(const SettlementWrites& writes, Instant now) {
    const auto to_key = [](const outbox::ParkedKey& key) {
      return std::pair(std::string(key.topic), key.position);
    };
    for (const DeadLetter& dead_letter : writes.dead_letters) {
      tables_.dead_letters.insert(ToEventIndex(dead_letter.id));
    }
    for (const outbox::RetryHold& hold : writes.parked.holds) {
      tables_.parked[to_key(hold.key)] = {.attempts = hold.failed_attempts,
                                          .due_at = now + hold.retry_delay};
    }
    for (const auto& key : writes.parked.inserts) tables_.parked.try_emplace(to_key(key));
    for (const auto& key : writes.parked.deletes) tables_.parked.erase(to_key(key));
  }

  // The views point into a copy of the events, so a sanitizer detects a use after the batch's end.
  EntryBatch BuildEntryBatch(const std::vector<SelectedRow>& rows, std::size_t byte_limit) {
    auto copies = std::make_shared<std::deque<ModelEvent>>();
    EntryBatch batch;
    std::size_t total_bytes = 0;
    std::size_t memory_bytes = 0;
    for (const SelectedRow& row : rows) {
      if (total_bytes >= byte_limit) break;
      const EventIndex index = tables_.log.at(row.position);
      const ModelEvent& event = copies->emplace_back(events_[index]);
      OutboxEntry& entry =
          batch.entries.emplace_back(OutboxEntry{.position = row.position,
                                                 .bytes = event.bytes,
                                                 .topic = event.topic,
                                                 .failed_attempts = row.attempts,
                                                 .is_held = row.is_held,
                                                 .has_event = event.bytes <= max_row_bytes_});
      std::memcpy(entry.event.id.data(), &index, sizeof index);
      if (entry.has_event && event.key) entry.event.key = *event.key;
      total_bytes += event.bytes;
      memory_bytes += kEntryOverheadBytes + (entry.has_event ? event.bytes : 0);
    }
    allocated_bytes_ += memory_bytes;
    batch.storage = std::shared_ptr<const void>(
        copies.get(),
        [this, copies, memory_bytes](const void*) { allocated_bytes_ -= memory_bytes; });
    return batch;
  }

  const std::size_t max_row_bytes_;
  std::deque<ModelEvent> events_;
  Tables tables_;
  std::optional<Tables> flushed_tables_;  // Set while tables_ has changes that are not durable.
  std::map<TransactionId, Transaction> transactions_;
  TransactionId next_transaction_id_ = 100;
  LogPosition next_position_ = 1;
  bool is_paused_ = false;
  std::size_t allocated_bytes_ = 0;
};

}  // namespace sidepost::relay::simulation
