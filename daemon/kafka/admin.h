#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "kafka/settings.h"

namespace sidepost::kafka {

class Client;

struct TopicInfo {
  std::string id;  // Changes when the topic is recreated. Empty from brokers older than 2.8.
  int partitions = 0;
  int replication_factor = 0;
};

// Keyed by topic name. A per-topic error is kNotFound, kDenied, kInvalid or, if it is transient,
// kUnavailable.
using TopicInfos = std::map<std::string, Result<TopicInfo>>;

struct NewTopic {
  std::string name;
  int partitions = 1;
  std::optional<int> replication_factor{};  // Unset: the broker's default.
};

// Indexed by partition.
using Offsets = std::vector<std::int64_t>;
inline constexpr std::int64_t kNoOffset = -1;

struct CommittedOffset {
  std::int64_t offset = kNoOffset;
  std::string metadata;
};

// A thread-safe, synchronous client of the Kafka admin API. Each request blocks for at most
// `timeout`, and its error states the root cause, such as an authentication failure.
class Admin {
 public:
  // Creates a dedicated client, which connects on the first request.
  static Result<Admin> Open(ClientSettings settings, Duration timeout);

  // Shares the client of a producer or a consumer.
  Admin(std::shared_ptr<Client> client, Duration timeout);

  [[nodiscard]] Result<std::string> GetClusterId() const;
  [[nodiscard]] Result<TopicInfos> DescribeTopics(std::span<const std::string> names) const;

  // Succeeds if the topic already exists. DescribeTopics() may lag until the metadata propagates.
  [[nodiscard]] Status CreateTopic(const NewTopic& topic) const;

  // Return the low and the high watermarks.
  [[nodiscard]] Result<Offsets> ListEarliestOffsets(const std::string& topic,
                                                    int partition_count) const;
  [[nodiscard]] Result<Offsets> ListLatestOffsets(const std::string& topic,
                                                  int partition_count) const;

  // Returns, for each partition, the offset of the first record with a timestamp >= `time`, or the
  // high watermark if there is none.
  [[nodiscard]] Result<Offsets> ListOffsetsAtTime(const std::string& topic, int partition_count,
                                                  Timestamp time) const;

  [[nodiscard]] Result<std::vector<CommittedOffset>> ListCommittedOffsets(
      const std::string& group, const std::string& topic, int partition_count) const;

 private:
  [[nodiscard]] Result<Offsets> ListOffsets(const std::string& topic, int partition_count,
                                            std::int64_t offset_spec) const;

  std::shared_ptr<Client> client_;
  Duration timeout_;
};

}  // namespace sidepost::kafka
