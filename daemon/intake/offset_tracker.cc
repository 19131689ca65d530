#include "intake/offset_tracker.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "base/check.h"
#include "intake/start_offset.h"

namespace sidepost::intake {

void OffsetTracker::SetAssignment(std::span<const kafka::TopicPartitionOffset> assignment) {
  assignment_.clear();
  for (const kafka::TopicPartitionOffset& assigned : assignment) {
    assignment_[assigned.topic].insert(assigned.partition);
  }
}

void OffsetTracker::Load(const std::string& cluster_id, const TopicMetadataMap& topics,
                         std::span<const inbox::OffsetRow> rows) {
  SP_CHECK(!has_unstored_);
  cluster_id_ = cluster_id;
  topics_.clear();
  for (const auto& [name, metadata] : topics) {
    Topic& topic = topics_[name];
    topic.metadata = metadata;
    for (std::int32_t index = 0; index < metadata.partition_count; ++index) {
      topic.partitions_without_row.insert(index);
    }
  }
  for (const inbox::OffsetRow& row : rows) {
    const auto entry = topics_.find(row.topic);
    if (entry == topics_.end()) continue;
    Topic& topic = entry->second;
    topic.has_history = true;
    if (row.cluster_id != cluster_id_) continue;
    if (row.topic_id != topic.metadata.id) {
      topic.is_recreated = true;
      continue;
    }
    topic.partitions_without_row.erase(row.partition);
    if (!IsAssigned(row.topic, row.partition)) continue;
    topic.partitions[row.partition] = {.start_offset = row.start_offset,
                                       .stored_offset = row.next_offset,
                                       .polled_offset = row.next_offset};
  }
}

void OffsetTracker::Clear() {
  topics_.clear();
  has_unstored_ = false;
}

bool OffsetTracker::HasHistory(const std::string& topic) const {
  return topics_.at(topic).has_history;
}

bool OffsetTracker::HasPartitionWithoutRow(const std::string& topic) const {
  return !topics_.at(topic).partitions_without_row.empty();
}

bool OffsetTracker::HasAssignedPartition(const std::string& topic) const {
  return assignment_.contains(topic);
}

bool OffsetTracker::IsAssigned(const std::string& topic, std::int32_t partition) const {
  const auto entry = assignment_.find(topic);
  return entry != assignment_.end() && entry->second.contains(partition);
}

bool OffsetTracker::HasLoadedAssignment() const {
  return std::ranges::all_of(assignment_, [&](const auto& assigned) {
    const auto entry = topics_.find(assigned.first);
    return entry != topics_.end() && entry->second.partitions.size() == assigned.second.size();
  });
}

inbox::StartOffsets OffsetTracker::ResolveStartOffsets(const std::string& topic,
                                                       const KafkaOffsets& kafka_offsets) const {
  const Topic& state = topics_.at(topic);
  inbox::StartOffsets start_offsets;
  start_offsets.cluster_id = cluster_id_;
  start_offsets.topic = topic;
  start_offsets.topic_id = state.metadata.id;
  for (const std::int32_t partition : state.partitions_without_row) {
    const auto index = static_cast<std::size_t>(partition);
    const auto from_commit = GetStartOffsetFromCommit(kafka_offsets.commits.at(index),
                                                      state.metadata.id, state.is_recreated);
    if (from_commit && !IsAssigned(topic, partition)) continue;
    start_offsets.partitions.push_back(partition);
    start_offsets.offsets.push_back(from_commit.value_or(kafka_offsets.watermarks.at(index)));
  }
  return start_offsets;
}

bool OffsetTracker::AddRange(const PolledRange& range) {
  const auto topic = topics_.find(range.topic);
  if (topic == topics_.end()) return false;
  const auto entry = topic->second.partitions.find(range.partition);
  if (entry == topic->second.partitions.end()) return false;
  Partition& partition = entry->second;
  if (partition.polled_offset != range.next_offset || range.has_records) {
    partition.polled_offset = range.next_offset;
    partition.has_unstored = true;
    has_unstored_ = true;
  }
  return true;
}

inbox::OffsetUpdates OffsetTracker::ListUpdates(bool only_unstored) const {
  inbox::OffsetUpdates updates{.cluster_id = cluster_id_, .partitions = {}};
  for (const auto& [name, topic] : topics_) {
    for (const auto& [index, partition] : topic.partitions) {
      if (only_unstored && !partition.has_unstored) continue;
      updates.partitions.push_back({.topic = name,
                                    .topic_id = topic.metadata.id,
                                    .partition = index,
                                    .expected_offset = partition.stored_offset,
                                    .next_offset = partition.polled_offset,
                                    .ctid_hint = partition.ctid_hint});
    }
  }
  return updates;
}

void OffsetTracker::MarkStored(std::vector<std::string> ctid_hints) {
  SP_CHECK(has_unstored_);
  has_unstored_ = false;
  auto ctid_hint = ctid_hints.begin();
  for (auto& [name, topic] : topics_) {
    for (auto& [index, partition] : topic.partitions) {
      if (!std::exchange(partition.has_unstored, false)) continue;
      SP_CHECK(ctid_hint != ctid_hints.end());
      partition.stored_offset = partition.polled_offset;
      partition.ctid_hint = std::move(*ctid_hint++);
    }
  }
  SP_CHECK(ctid_hint == ctid_hints.end());
}

std::vector<kafka::TopicPartitionOffset> OffsetTracker::ListStoredOffsets() const {
  std::vector<kafka::TopicPartitionOffset> offsets;
  for (const auto& [name, topic] : topics_) {
    for (const auto& [index, partition] : topic.partitions) {
      offsets.push_back({.topic = name, .partition = index, .offset = partition.stored_offset});
    }
  }
  return offsets;
}

std::vector<kafka::TopicPartitionOffset> OffsetTracker::TakeUncommittedOffsets() {
  std::vector<kafka::TopicPartitionOffset> offsets;
  for (auto& [name, topic] : topics_) {
    for (auto& [index, partition] : topic.partitions) {
      if (partition.committed_offset == partition.stored_offset) continue;
      partition.committed_offset = partition.stored_offset;
      offsets.push_back(
          {.topic = name,
           .partition = index,
           .offset = partition.stored_offset,
           .metadata = FormatCommitMetadata(topic.metadata.id, partition.start_offset)});
    }
  }
  return offsets;
}

}  // namespace sidepost::intake
