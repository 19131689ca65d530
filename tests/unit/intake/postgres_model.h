// A model of the `offsets` and `inbox` tables.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "inbox/offset_rows.h"
#include "unit/intake/kafka_model.h"

namespace sidepost::intake::model {

class Postgres {
 public:
  [[nodiscard]] bool HasMovedOffset(const inbox::OffsetUpdates& updates) const {
    return std::ranges::any_of(updates.partitions, [&](const inbox::OffsetUpdate& update) {
      const auto row = state_.offsets.find({update.topic_id, update.partition});
      return row == state_.offsets.end() || row->second.next_offset != update.expected_offset;
    });
  }

  // Does not compare the expected offsets. Returns the number of duplicates.
  int StoreBatch(const inbox::OffsetUpdates& updates, std::span<const RecordId> records) {
    SaveSnapshot();
    for (const inbox::OffsetUpdate& update : updates.partitions) {
      const auto row = state_.offsets.find({update.topic_id, update.partition});
      if (row != state_.offsets.end()) row->second.next_offset = update.next_offset;
    }
    int duplicate_count = 0;
    for (const RecordId& record : records) {
      stored_ids_.insert(record).second ? inbox_.push_back(record) : void(++duplicate_count);
    }
    return duplicate_count;
  }

  void InsertStartOffsets(const inbox::StartOffsets& start) {
    SaveSnapshot();
    for (std::size_t i = 0; i < start.partitions.size(); ++i) {
      state_.offsets.try_emplace({start.topic_id, start.partitions[i]},
                                 inbox::OffsetRow{.cluster_id = start.cluster_id,
                                                  .topic = start.topic,
                                                  .topic_id = start.topic_id,
                                                  .partition = start.partitions[i],
                                                  .next_offset = start.offsets[i],
                                                  .start_offset = start.offsets[i]});
    }
  }

  // Does nothing if the partition has no row. `key` holds a topic id.
  void Seek(const PartitionKey& key, std::int64_t target_offset) {
    const auto row = state_.offsets.find(key);
    if (row == state_.offsets.end()) return;
    SaveSnapshot();
    for (std::int64_t offset = row->second.next_offset; offset < target_offset; ++offset) {
      const RecordId id{key.first, key.second, offset};
      if (!stored_ids_.contains(id)) state_.skipped_by_seek.insert(id);
    }
    row->second.next_offset = target_offset;
  }

  // A failover to a standby that lacks the last `commit_count` commits.
  void LoseCommits(int commit_count) {
    for (; commit_count > 0 && !snapshots_.empty(); --commit_count) {
      const std::size_t row_count = snapshots_.back().second;
      state_ = std::move(snapshots_.back().first);
      snapshots_.pop_back();
      for (; inbox_.size() > row_count; inbox_.pop_back()) stored_ids_.erase(inbox_.back());
    }
  }

  [[nodiscard]] std::vector<inbox::OffsetRow> ListOffsets() const {
    std::vector<inbox::OffsetRow> rows;
    for (const auto& [key, row] : state_.offsets) rows.push_back(row);
    return rows;
  }

  [[nodiscard]] const std::vector<RecordId>& inbox_rows() const { return inbox_; }
  [[nodiscard]] bool IsSkippedBySeek(const RecordId& id) const {
    return state_.skipped_by_seek.contains(id);
  }

 private:
  static constexpr std::size_t kMaxSnapshots = 8;

  struct State {
    std::map<PartitionKey, inbox::OffsetRow> offsets;  // By topic id.
    std::set<RecordId> skipped_by_seek;
  };

  void SaveSnapshot() {
    snapshots_.emplace_back(state_, inbox_.size());
    if (snapshots_.size() > kMaxSnapshots) snapshots_.pop_front();
  }

  State state_;
  std::vector<RecordId> inbox_;  // In commit order.
  std::set<RecordId> stored_ids_;
  std::deque<std::pair<State, std::size_t>> snapshots_;  // Each with the inbox's row count.
};

}  // namespace sidepost::intake::model
