// A model of a Kafka cluster with one consumer group.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "intake/commands.h"

namespace sidepost::intake::model {

using PartitionKey = std::pair<std::string, std::int32_t>;  // Topic name or id, and partition.

// Identifies a record, and serves as its message id.
struct RecordId {
  std::string topic_id;
  std::int32_t partition = 0;
  std::int64_t offset = 0;

  auto operator<=>(const RecordId&) const = default;
};

class Kafka {
 public:
  // For each offset, true for a record and false for a transaction marker.
  using Log = std::vector<bool>;

  // Replaces a topic of the same name. The group's commits remain, as they can on a broker.
  void CreateTopic(const std::string& name, int partition_count, Instant now) {
    topics_[name] = {.id = name + "#" + std::to_string(++created_count_), .partition_count = 0};
    created_at_[name] = now;
    for (int i = 0; i < partition_count; ++i) AddPartition(name);
  }

  void AddPartition(const std::string& name) {
    TopicMetadata& topic = topics_.at(name);
    logs_[{topic.id, topic.partition_count++}];
    Rebalance();
  }

  void Append(const std::string& name, std::int32_t partition, bool is_record) {
    logs_.at({topics_.at(name).id, partition}).push_back(is_record);
  }

  // Returns null if the partition does not exist, or during the fetch back-off that follows the
  // deletion of the previous topic of this name.
  [[nodiscard]] const Log* FindFetchableLog(const PartitionKey& key, Instant now) const {
    if (now < created_at_.at(key.first) + kafka::Consumer::kFetchErrorBackoff) return nullptr;
    const auto entry = logs_.find({topics_.at(key.first).id, key.second});
    return entry == logs_.end() ? nullptr : &entry->second;
  }

  [[nodiscard]] kafka::TopicInfos DescribeTopics(const std::vector<std::string>& names) const {
    kafka::TopicInfos infos;
    for (const std::string& name : names) {
      const TopicMetadata& topic = topics_.at(name);
      infos[name] = kafka::TopicInfo{.id = topic.id, .partitions = topic.partition_count};
    }
    return infos;
  }

  [[nodiscard]] KafkaOffsets ListOffsets(const command::ListKafkaOffsets& list) {
    KafkaOffsets offsets;
    for (std::int32_t partition = 0; partition < list.partition_count; ++partition) {
      const auto log = logs_.find({topics_.at(list.topic).id, partition});
      const bool uses_end = list.uses_high_watermarks && log != logs_.end();
      offsets.watermarks.push_back(uses_end ? std::ssize(log->second) : 0);
      offsets.commits.push_back(commits_[{list.topic, partition}]);
    }
    return offsets;
  }

  void Commit(const kafka::TopicPartitionOffset& commit) {
    commits_[{commit.topic, commit.partition}] = {commit.offset, commit.metadata};
  }

  void JoinGroup(int member, std::set<std::string> topics) {
    members_[member] = std::move(topics);
    Rebalance();
  }

  void LeaveGroup(int member) {
    if (members_.erase(member) > 0) Rebalance();
  }

  // A member keeps fetching its previous partitions until it reads the new generation.
  void Rebalance() { ++generation_; }

  [[nodiscard]] std::vector<kafka::TopicPartitionOffset> GetAssignment(int member) const {
    std::vector<kafka::TopicPartitionOffset> assignment;
    for (const auto& [name, topic] : topics_) {
      std::vector<int> subscribers;
      for (const auto& [id, topics] : members_) {
        if (topics.contains(name)) subscribers.push_back(id);
      }
      for (std::int32_t index = 0; index < topic.partition_count && !subscribers.empty(); ++index) {
        const auto slot = static_cast<std::size_t>(index + generation_) % subscribers.size();
        if (subscribers[slot] == member) assignment.push_back({.topic = name, .partition = index});
      }
    }
    return assignment;
  }

  [[nodiscard]] bool IsDeleted(const std::string& topic_id) const {
    return std::ranges::none_of(topics_,
                                [&](const auto& entry) { return entry.second.id == topic_id; });
  }

  [[nodiscard]] int generation() const { return generation_; }
  [[nodiscard]] const TopicMetadataMap& topics() const { return topics_; }
  [[nodiscard]] const std::map<PartitionKey, Log>& logs() const { return logs_; }
  [[nodiscard]] const auto& commits() const { return commits_; }

 private:
  TopicMetadataMap topics_;
  std::map<std::string, Instant> created_at_;
  std::map<PartitionKey, Log> logs_;  // By topic id, including those of deleted topics.
  std::map<PartitionKey, kafka::CommittedOffset> commits_;  // By topic name.
  std::map<int, std::set<std::string>> members_;
  int generation_ = 0;
  int created_count_ = 0;
};

}  // namespace sidepost::intake::model
