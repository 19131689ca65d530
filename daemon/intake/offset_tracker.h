#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "config/topology.h"
#include "inbox/offset_rows.h"
#include "intake/commands.h"

namespace sidepost::intake {

// The part of the core that tracks, for each partition, the offset stored in Postgres and the
// offset that the consumer has reached. Postgres is authoritative: the consumer group only assigns
// partitions, and receives commits for lag monitors.
class OffsetTracker {
 public:
  void SetAssignment(std::span<const kafka::TopicPartitionOffset> assignment);

  // Replaces the tracked partitions with the assigned partitions of `topics` that have a row.
  void Load(const std::string& cluster_id, const TopicMetadataMap& topics,
            std::span<const inbox::OffsetRow> rows);
  void Clear();

  // After Load(). The history of a topic includes its rows under other cluster ids and topic ids.
  [[nodiscard]] bool HasHistory(const std::string& topic) const;
  [[nodiscard]] bool HasPartitionWithoutRow(const std::string& topic) const;
  [[nodiscard]] bool HasAssignedPartition(const std::string& topic) const;
  [[nodiscard]] bool HasLoadedAssignment() const;

  // Returns the start offsets of the topic's partitions that have no row. An unassigned partition
  // with a commit is omitted, because another consumer may still be advancing that commit.
  [[nodiscard]] inbox::StartOffsets ResolveStartOffsets(const std::string& topic,
                                                        const KafkaOffsets& kafka_offsets) const;

  // Returns false if the range's partition is not tracked.
  [[nodiscard]] bool AddRange(const PolledRange& range);
  [[nodiscard]] bool has_unstored() const { return has_unstored_; }

  // The updates of all tracked partitions, or of those with unstored ranges.
  [[nodiscard]] inbox::OffsetUpdates ListUpdates(bool only_unstored) const;

  // Call after ListUpdates(true) has been committed, with one hint for each update.
  void MarkStored(std::vector<std::string> ctid_hints);

  [[nodiscard]] std::vector<kafka::TopicPartitionOffset> ListStoredOffsets() const;

  // Returns the stored offsets that have changed since the last call or Load().
  std::vector<kafka::TopicPartitionOffset> TakeUncommittedOffsets();

 private:
  struct Partition {
    std::int64_t start_offset = 0;
    std::int64_t stored_offset = 0;
    std::int64_t polled_offset = 0;
    std::int64_t committed_offset = kafka::kNoOffset;
    std::string ctid_hint{};
    // Not implied by the offsets: after a log truncation, polled_offset can return to
    // stored_offset.
    bool has_unstored = false;
  };

  struct Topic {
    TopicMetadata metadata;
    std::map<std::int32_t, Partition> partitions;  // Those that are assigned and have a row.
    std::set<std::int32_t> partitions_without_row;
    bool has_history = false;
    bool is_recreated = false;  // True if this cluster has rows for it under another topic id.
  };

  [[nodiscard]] bool IsAssigned(const std::string& topic, std::int32_t partition) const;

  config::NameMap<std::set<std::int32_t>> assignment_;
  std::string cluster_id_;
  config::NameMap<Topic> topics_;
  bool has_unstored_ = false;
};

}  // namespace sidepost::intake
