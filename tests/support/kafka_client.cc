#include "support/kafka_client.h"

#include <fmt/format.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

namespace sidepost::test {
namespace {

constexpr int kKafkaTimeoutMs = static_cast<int>(kDefaultTimeout.count());

using ErrorBuffer = std::array<char, 512>;

template <typename T>
std::shared_ptr<T> TakeOwnership(T* pointer, void (*destroy)(T*)) {
  return {pointer, [destroy](T* owned) {
            if (owned != nullptr) destroy(owned);
          }};
}

void ThrowIfError(rd_kafka_resp_err_t code, std::string_view action) {
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw std::runtime_error(fmt::format("{}: {}", action, rd_kafka_err2str(code)));
  }
}

// Each record's opaque pointer refers to the first error of its ProduceRecords call.
void RecordDeliveryError(rd_kafka_t* /*client*/, const rd_kafka_message_t* report,
                         void* /*opaque*/) {
  auto* first_error = static_cast<rd_kafka_resp_err_t*>(report->_private);
  if (first_error != nullptr && *first_error == RD_KAFKA_RESP_ERR_NO_ERROR)
    *first_error = report->err;
}

// `properties` override `defaults`.
std::shared_ptr<rd_kafka_t> CreateKafkaHandle(rd_kafka_type_t type, Properties properties,
                                              const Properties& defaults) {
  properties.insert(defaults.begin(), defaults.end());
  ErrorBuffer error{};
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  if (type == RD_KAFKA_PRODUCER) rd_kafka_conf_set_dr_msg_cb(conf, RecordDeliveryError);
  const bool is_valid = std::ranges::all_of(properties, [&](const auto& property) {
    return rd_kafka_conf_set(conf, property.first.c_str(), property.second.c_str(), error.data(),
                             error.size()) == RD_KAFKA_CONF_OK;
  });
  rd_kafka_t* client = is_valid ? rd_kafka_new(type, conf, error.data(), error.size()) : nullptr;
  if (client == nullptr) {
    rd_kafka_conf_destroy(conf);
    throw std::runtime_error(error.data());
  }
  return TakeOwnership(client, rd_kafka_destroy);
}

// Sends an admin request and returns its response.
std::shared_ptr<rd_kafka_event_t> SendAdminRequest(
    rd_kafka_t* client, const std::function<void(rd_kafka_queue_t*)>& request) {
  const auto queue = TakeOwnership(rd_kafka_queue_new(client), rd_kafka_queue_destroy);
  request(queue.get());
  auto response = TakeOwnership(rd_kafka_queue_poll(queue.get(), -1), rd_kafka_event_destroy);
  ThrowIfError(rd_kafka_event_error(response.get()), "admin request");
  return response;
}

// Every partition of the topic, at `offset`.
auto BuildPartitionList(const std::string& topic, int count, int64_t offset) {
  auto list = TakeOwnership(rd_kafka_topic_partition_list_new(count),
                            rd_kafka_topic_partition_list_destroy);
  for (int partition = 0; partition < count; ++partition) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = offset;
  }
  return list;
}

Bytes CopyBytes(const void* data, size_t size) {
  if (data == nullptr) return std::nullopt;
  return std::string(static_cast<const char*>(data), size);
}

const char* GetData(const Bytes& bytes) { return bytes ? bytes->data() : nullptr; }

size_t GetSize(const Bytes& bytes) { return bytes ? bytes->size() : 0; }

Record ToRecord(const rd_kafka_message_t& message) {
  Record record{.topic = rd_kafka_topic_name(message.rkt),
                .key = CopyBytes(message.key, message.key_len),
                .payload = CopyBytes(message.payload, message.len),
                .partition = message.partition,
                .offset = message.offset,
                .timestamp_ms = rd_kafka_message_timestamp(&message, nullptr)};
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return record;
  for (size_t i = 0; i < rd_kafka_header_cnt(headers); ++i) {
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    rd_kafka_header_get_all(headers, i, &name, &value, &size);
    record.headers.push_back({name, CopyBytes(value, size)});
  }
  return record;
}

rd_kafka_AclOperation_t ParseAclOperation(const std::string& name) {
  for (int i = 0; i < RD_KAFKA_ACL_OPERATION__CNT; ++i) {
    const auto operation = static_cast<rd_kafka_AclOperation_t>(i);
    if (name == rd_kafka_AclOperation_name(operation)) return operation;
  }
  throw std::runtime_error("unknown ACL operation " + name);
}

void DenyOperation(rd_kafka_t* client, rd_kafka_ResourceType_t resource_type,
                   const std::string& resource_name, rd_kafka_AclOperation_t operation) {
  const auto build_binding = [&](rd_kafka_AclOperation_t acl_operation,
                                 rd_kafka_AclPermissionType_t permission) {
    return TakeOwnership(rd_kafka_AclBinding_new(resource_type, resource_name.c_str(),
                                                 RD_KAFKA_RESOURCE_PATTERN_LITERAL, "User:*", "*",
                                                 acl_operation, permission, nullptr, 0),
                         rd_kafka_AclBinding_destroy);
  };
  // Once a resource has an ACL, every operation that no ACL allows is denied.
  const auto allow = build_binding(RD_KAFKA_ACL_OPERATION_ALL, RD_KAFKA_ACL_PERMISSION_TYPE_ALLOW);
  const auto deny = build_binding(operation, RD_KAFKA_ACL_PERMISSION_TYPE_DENY);
  const auto response = SendAdminRequest(client, [&](rd_kafka_queue_t* queue) {
    std::array bindings{allow.get(), deny.get()};
    rd_kafka_CreateAcls(client, bindings.data(), bindings.size(), nullptr, queue);
  });
  size_t count = 0;
  const auto* error =
      rd_kafka_acl_result_error(*rd_kafka_CreateAcls_result_acls(response.get(), &count));
  ThrowIfError(rd_kafka_error_code(error), "denying " + resource_name);
}

}  // namespace

Record BuildEventRecord(std::string topic, std::string type, Bytes key, Bytes payload,
                        std::string id) {
  return {.topic = std::move(topic),
          .key = std::move(key),
          .payload = std::move(payload),
          .headers = {{"event-id", std::move(id)}, {"event-type", std::move(type)}}};
}

KafkaClient::KafkaClient(const std::string& brokers, Properties properties)
    : properties_(std::move(properties)) {
  properties_.insert({{"bootstrap.servers", brokers},
                      {"log_level", "2"},
                      {"socket.nagle.disable", "true"},
                      {"reconnect.backoff.max.ms", "500"},
                      {"topic.metadata.refresh.fast.interval.ms", "20"},
                      {"allow.auto.create.topics", "false"},
                      {"message.max.bytes", "20000000"}});
  producer_ = CreateKafkaHandle(RD_KAFKA_PRODUCER, properties_,
                                {{"enable.idempotence", "true"},
                                 {"partitioner", "murmur2_random"},
                                 {"batch.size", "500000"},
                                 {"queue.buffering.max.messages", "0"},
                                 {"message.timeout.ms", std::to_string(kKafkaTimeoutMs)}});
}

std::shared_ptr<rd_kafka_t> KafkaClient::CreateConsumer(const std::string& group) const {
  return CreateKafkaHandle(RD_KAFKA_CONSUMER, properties_,
                           {{"group.id", group},
                            {"enable.auto.commit", "false"},
                            {"enable.partition.eof", "true"},
                            {"fetch.wait.max.ms", "10"},
                            {"fetch.queue.backoff.ms", "10"},
                            {"fetch.error.backoff.ms", "20"}});
}

void KafkaClient::CreateTopic(const std::string& topic, int partition_count,
                              const Properties& config) {
  const auto new_topic =
      TakeOwnership(rd_kafka_NewTopic_new(topic.c_str(), partition_count, -1, nullptr, 0),
                    rd_kafka_NewTopic_destroy);
  for (const auto& [name, value] : config) {
    rd_kafka_NewTopic_set_config(new_topic.get(), name.c_str(), value.c_str());
  }
  const auto response = SendAdminRequest(handle(), [&](rd_kafka_queue_t* queue) {
    auto* element = new_topic.get();
    rd_kafka_CreateTopics(handle(), &element, 1, nullptr, queue);
  });
  size_t count = 0;
  ThrowIfError(
      rd_kafka_topic_result_error(*rd_kafka_CreateTopics_result_topics(response.get(), &count)),
      "creating " + topic);
  WaitUntil("the broker has " + topic, [&] { return CountPartitions(topic) == partition_count; });
}

void KafkaClient::DeleteTopic(const std::string& topic) {
  const auto deletion =
      TakeOwnership(rd_kafka_DeleteTopic_new(topic.c_str()), rd_kafka_DeleteTopic_destroy);
  const auto response = SendAdminRequest(handle(), [&](rd_kafka_queue_t* queue) {
    auto* element = deletion.get();
    rd_kafka_DeleteTopics(handle(), &element, 1, nullptr, queue);
  });
  size_t count = 0;
  ThrowIfError(
      rd_kafka_topic_result_error(*rd_kafka_DeleteTopics_result_topics(response.get(), &count)),
      "deleting " + topic);
  WaitUntil("the broker has deleted " + topic, [&] { return CountPartitions(topic) == 0; });
  // A producer with cached metadata of the deleted topic stalls on a new topic of the same name.
  *this = KafkaClient("", properties_);
}

int KafkaClient::CountPartitions(const std::string& topic) {
  const char* name = topic.c_str();
  const auto names = TakeOwnership(rd_kafka_TopicCollection_of_topic_names(&name, 1),
                                   rd_kafka_TopicCollection_destroy);
  const auto response = SendAdminRequest(handle(), [&](rd_kafka_queue_t* queue) {
    rd_kafka_DescribeTopics(handle(), names.get(), nullptr, queue);
  });
  size_t count = 0;
  const auto* description = *rd_kafka_DescribeTopics_result_topics(response.get(), &count);
  rd_kafka_TopicDescription_partitions(description, &count);
  return static_cast<int>(count);
}

void KafkaClient::ProduceRecords(const std::vector<Record>& records) {
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
  for (const auto& record : records) {
    rd_kafka_headers_t* headers = rd_kafka_headers_new(record.headers.size());
    for (const auto& [name, value] : record.headers) {
      rd_kafka_header_add(headers, name.data(), std::ssize(name), GetData(value),
                          static_cast<ssize_t>(GetSize(value)));
    }
    error = rd_kafka_producev(handle(), RD_KAFKA_VTYPE_TOPIC, record.topic.c_str(),
                              RD_KAFKA_VTYPE_PARTITION, record.partition, RD_KAFKA_VTYPE_KEY,
                              GetData(record.key), GetSize(record.key), RD_KAFKA_VTYPE_VALUE,
                              GetData(record.payload), GetSize(record.payload),
                              RD_KAFKA_VTYPE_TIMESTAMP, record.timestamp_ms, RD_KAFKA_VTYPE_OPAQUE,
                              &error, RD_KAFKA_VTYPE_HEADERS, headers, RD_KAFKA_VTYPE_END);
    if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
      rd_kafka_headers_destroy(headers);
      break;
    }
  }
  rd_kafka_flush(handle(), -1);
  ThrowIfError(error, "producing");
}

std::vector<Record> KafkaClient::ReadAllRecords(const std::string& topic) {
  std::vector<Record> records;
  const int partition_count = CountPartitions(topic);
  if (partition_count == 0) return records;
  const auto consumer = CreateConsumer("reader");
  const auto list = BuildPartitionList(topic, partition_count, RD_KAFKA_OFFSET_BEGINNING);
  ThrowIfError(rd_kafka_assign(consumer.get(), list.get()), "reading " + topic);
  std::vector<bool> is_at_end(static_cast<size_t>(partition_count));
  const Stopwatch stopwatch;
  while (std::ranges::count(is_at_end, true) < partition_count) {
    if (stopwatch.GetElapsedTime() > kDefaultTimeout)
      throw std::runtime_error("timed out reading " + topic);
    const auto message =
        TakeOwnership(rd_kafka_consumer_poll(consumer.get(), 100), rd_kafka_message_destroy);
    if (!message) continue;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      is_at_end.at(static_cast<size_t>(message->partition)) = true;
    } else if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      records.push_back(ToRecord(*message));
    }
  }
  std::ranges::stable_sort(records, {}, &Record::partition);
  return records;
}

std::vector<Record> KafkaClient::WaitForRecords(const std::string& topic, size_t record_count,
                                                Millis timeout) {
  int64_t actual_count = 0;
  if (!TryWaitUntil(
          [&] { return std::cmp_greater_equal(actual_count = CountRecords(topic), record_count); },
          timeout)) {
    throw std::runtime_error(
        fmt::format("{} has {} records, expected {}", topic, actual_count, record_count));
  }
  return ReadAllRecords(topic);
}

int64_t KafkaClient::CountRecords(const std::string& topic) {
  const int partition_count = CountPartitions(topic);
  if (partition_count == 0) return 0;
  const auto list = BuildPartitionList(topic, partition_count, RD_KAFKA_OFFSET_SPEC_LATEST);
  int64_t sum = 0;
  // ListOffsets fails for a new partition until its leader is active.
  WaitUntil("the broker reports the offsets of " + topic, [&] {
    const auto response = SendAdminRequest(handle(), [&](rd_kafka_queue_t* queue) {
      rd_kafka_ListOffsets(handle(), list.get(), nullptr, queue);
    });
    size_t count = 0;
    const auto** results = rd_kafka_ListOffsets_result_infos(response.get(), &count);
    sum = 0;
    for (size_t i = 0; i < count; ++i) {
      const auto* end = rd_kafka_ListOffsetsResultInfo_topic_partition(results[i]);
      if (end->err != RD_KAFKA_RESP_ERR_NO_ERROR) return false;
      sum += end->offset;
    }
    return true;
  });
  return sum;
}

std::vector<int64_t> KafkaClient::GetCommittedOffsets(const std::string& group,
                                                      const std::string& topic) {
  const auto list = BuildPartitionList(topic, CountPartitions(topic), RD_KAFKA_OFFSET_INVALID);
  ThrowIfError(rd_kafka_committed(CreateConsumer(group).get(), list.get(), kKafkaTimeoutMs),
               "fetching the offsets of " + group);
  std::vector<int64_t> offsets;
  offsets.reserve(static_cast<size_t>(list->cnt));
  for (int i = 0; i < list->cnt; ++i)
    offsets.push_back(std::max<int64_t>(list->elems[i].offset, -1));
  return offsets;
}

void KafkaClient::CommitOffsets(const std::string& group, const std::string& topic,
                                const std::vector<int64_t>& offsets) {
  const auto list = BuildPartitionList(topic, static_cast<int>(offsets.size()), 0);
  for (size_t i = 0; i < offsets.size(); ++i) list->elems[i].offset = offsets[i];
  ThrowIfError(rd_kafka_commit(CreateConsumer(group).get(), list.get(), 0),
               "committing for " + group);
}

void KafkaClient::DenyTopicOperation(const std::string& topic, const std::string& operation) {
  DenyOperation(handle(), RD_KAFKA_RESOURCE_TOPIC, topic, ParseAclOperation(operation));
}

// librdkafka names the cluster's resource type BROKER.
void KafkaClient::DenyIdempotentWrite() {
  DenyOperation(handle(), RD_KAFKA_RESOURCE_BROKER, "kafka-cluster",
                RD_KAFKA_ACL_OPERATION_IDEMPOTENT_WRITE);
}

void KafkaClient::DeleteTopicAcls(const std::string& topic) {
  const auto filter = TakeOwnership(
      rd_kafka_AclBindingFilter_new(
          RD_KAFKA_RESOURCE_TOPIC, topic.c_str(), RD_KAFKA_RESOURCE_PATTERN_LITERAL, nullptr,
          nullptr, RD_KAFKA_ACL_OPERATION_ANY, RD_KAFKA_ACL_PERMISSION_TYPE_ANY, nullptr, 0),
      rd_kafka_AclBinding_destroy);
  SendAdminRequest(handle(), [&](rd_kafka_queue_t* queue) {
    auto* element = filter.get();
    rd_kafka_DeleteAcls(handle(), &element, 1, nullptr, queue);
  });
}

}  // namespace sidepost::test
