// A Kafka client on plain librdkafka. It shares no code with the daemon.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "support/environment.h"
#include "support/record.h"
#include "support/wait.h"

struct rd_kafka_s;

namespace sidepost::test {

using Properties = std::map<std::string, std::string>;

// A record with the `event-id` and `event-type` headers of the native format.
Record BuildEventRecord(std::string topic, std::string type, Bytes key, Bytes payload,
                        std::string id = GenerateUniqueName("id"));

class KafkaClient {
 public:
  explicit KafkaClient(const std::string& brokers = GetSharedBrokers(), Properties properties = {});

  // These return once the broker's metadata shows the change.
  void CreateTopic(const std::string& topic, int partition_count = 3,
                   const Properties& config = {});
  void DeleteTopic(const std::string& topic);

  // 0 if the topic does not exist.
  int CountPartitions(const std::string& topic);

  // Sends `records` in order and waits until the broker has acknowledged all of them.
  void ProduceRecords(const std::vector<Record>& records);

  // The topic's records, sorted by partition and offset. Empty if the topic does not exist.
  std::vector<Record> ReadAllRecords(const std::string& topic);

  // Waits until the topic has at least `record_count` records, then calls ReadAllRecords.
  std::vector<Record> WaitForRecords(const std::string& topic, size_t record_count,
                                     Millis timeout = kDefaultTimeout);

  // The sum of the partitions' end offsets.
  int64_t CountRecords(const std::string& topic);

  // A group's offsets by partition; -1 where it has none. CommitOffsets requires an empty group.
  std::vector<int64_t> GetCommittedOffsets(const std::string& group, const std::string& topic);
  void CommitOffsets(const std::string& group, const std::string& topic,
                     const std::vector<int64_t>& offsets);

  // Adds or removes an ACL that denies all principals `operation` (WRITE, READ, ALL...) on the
  // topic.
  void DenyTopicOperation(const std::string& topic, const std::string& operation);
  void DeleteTopicAcls(const std::string& topic);

  // Adds an ACL that denies all principals IDEMPOTENT_WRITE on the cluster.
  void DenyIdempotentWrite();

  // The producer's handle, for librdkafka calls that this class does not wrap.
  rd_kafka_s* handle() const { return producer_.get(); }

 private:
  std::shared_ptr<rd_kafka_s> CreateConsumer(const std::string& group) const;

  Properties properties_;
  std::shared_ptr<rd_kafka_s> producer_;
};

}  // namespace sidepost::test
