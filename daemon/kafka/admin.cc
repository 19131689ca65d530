#include "kafka/admin.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <utility>

#include "kafka/client.h"
#include "kafka/handles.h"

namespace sidepost::kafka {
namespace {

using OptionsHandle = Handle<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy>;

// Calls `start_request(options, queue)` and waits up to `timeout` for the response.
template <typename StartRequest>
Result<EventHandle> SendAdminRequest(const Client& client, std::string_view operation,
                                     Duration timeout, const StartRequest& start_request) {
  const QueueHandle queue(rd_kafka_queue_new(client.handle()));
  const OptionsHandle options(rd_kafka_AdminOptions_new(client.handle(), RD_KAFKA_ADMIN_OP_ANY));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), ToMilliseconds(timeout), nullptr, 0);
  start_request(options.get(), queue.get());

  EventHandle event(rd_kafka_queue_poll(queue.get(), ToMilliseconds(timeout)));
  const auto code = event ? rd_kafka_event_error(event.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
    return std::unexpected(client.BuildError(operation, code));
  }
  return event;
}

// Returns the id of a broker that responds to a metadata request. If `topic` is null, that request
// covers all topics.
Result<std::int32_t> FindReachableBroker(const Client& client, const char* topic,
                                         Duration timeout) {
  const TopicHandle topic_handle(
      topic == nullptr ? nullptr : rd_kafka_topic_new(client.handle(), topic, nullptr));
  const rd_kafka_metadata_t* raw_metadata = nullptr;
  if (const auto code = rd_kafka_metadata(client.handle(), 0, topic_handle.get(), &raw_metadata,
                                          ToMilliseconds(timeout))) {
    return std::unexpected(client.BuildError("reach Kafka", code));
  }
  const MetadataHandle metadata(raw_metadata);
  // A bootstrap connection has no id.
  const bool is_bootstrap = metadata->orig_broker_id < 0 && metadata->broker_cnt > 0;
  return is_bootstrap ? metadata->brokers->id : metadata->orig_broker_id;
}

// SendAdminRequest() for requests that any broker can serve. By default librdkafka sends them to
// the controller, which may be down and which the mock cluster does not advertise.
template <typename StartRequest>
Result<EventHandle> SendToAnyBroker(Client& client, const char* topic, Duration timeout,
                                    const StartRequest& start_request) {
  client.PollAndRefreshCredentials();
  std::int32_t broker = client.last_responding_broker().exchange(-1);
  if (broker < 0) broker = SP_TRY(FindReachableBroker(client, topic, timeout));
  auto event = SendAdminRequest(client, "reach Kafka", timeout, [&](auto* options, auto* queue) {
    rd_kafka_AdminOptions_set_broker(options, broker, nullptr, 0);
    start_request(options, queue);
  });
  if (event) client.last_responding_broker() = broker;
  return event;
}

// Wraps the array that `getter(owner, &count)` returns.
template <typename Getter, typename Owner>
auto GetArraySpan(const Getter& getter, const Owner* owner) {
  std::size_t count = 0;
  auto* const items = getter(owner, &count);
  return std::span(items, count);
}

PartitionList BuildPartitionList(const std::string& topic, int partition_count,
                                 std::int64_t offset) {
  PartitionList list(rd_kafka_topic_partition_list_new(partition_count));
  for (int partition = 0; partition < partition_count; ++partition) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = offset;
  }
  return list;
}

Result<TopicInfo> ToTopicInfo(const Client& client, const rd_kafka_TopicDescription_t* topic) {
  if (const auto code = rd_kafka_error_code(rd_kafka_TopicDescription_error(topic))) {
    return std::unexpected(client.BuildError(
        fmt::format("use topic {}", rd_kafka_TopicDescription_name(topic)), code));
  }
  TopicInfo info;
  const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(topic);
  const auto high = static_cast<std::uint64_t>(rd_kafka_Uuid_most_significant_bits(id));
  const auto low = static_cast<std::uint64_t>(rd_kafka_Uuid_least_significant_bits(id));
  if (high != 0 || low != 0) {
    info.id = fmt::format("{:016x}{:016x}", high, low);
  }
  const auto partitions = GetArraySpan(rd_kafka_TopicDescription_partitions, topic);
  info.partitions = static_cast<int>(partitions.size());
  if (!partitions.empty()) {
    info.replication_factor = static_cast<int>(
        GetArraySpan(rd_kafka_TopicPartitionInfo_replicas, partitions.front()).size());
  }
  return info;
}

}  // namespace

Result<Admin> Admin::Open(ClientSettings settings, Duration timeout) {
  auto client = SP_TRY(Client::Open(std::move(settings), {}));
  return Admin(std::move(client), timeout);
}

Admin::Admin(std::shared_ptr<Client> client, Duration timeout)
    : client_(std::move(client)), timeout_(timeout) {}

Result<std::string> Admin::GetClusterId() const {
  const EventHandle event =
      SP_TRY(SendToAnyBroker(*client_, nullptr, timeout_, [&](auto* options, auto* queue) {
        rd_kafka_DescribeCluster(client_->handle(), options, queue);
      }));
  const char* id = rd_kafka_DescribeCluster_result_cluster_id(
      rd_kafka_event_DescribeCluster_result(event.get()));
  return id == nullptr ? "" : id;
}

Result<TopicInfos> Admin::DescribeTopics(std::span<const std::string> names) const {
  TopicInfos infos;
  if (names.empty()) {
    return infos;
  }
  std::vector<const char*> name_pointers(names.size());
  std::ranges::transform(names, name_pointers.begin(), &std::string::c_str);
  const Handle<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> topics(
      rd_kafka_TopicCollection_of_topic_names(name_pointers.data(), name_pointers.size()));
  const EventHandle event = SP_TRY(
      SendToAnyBroker(*client_, name_pointers.front(), timeout_, [&](auto* options, auto* queue) {
        rd_kafka_DescribeTopics(client_->handle(), topics.get(), options, queue);
      }));
  for (const auto* topic : GetArraySpan(rd_kafka_DescribeTopics_result_topics,
                                        rd_kafka_event_DescribeTopics_result(event.get()))) {
    infos.emplace(rd_kafka_TopicDescription_name(topic), ToTopicInfo(*client_, topic));
  }
  return infos;
}

Status Admin::CreateTopic(const NewTopic& topic) const {
  const std::string operation = fmt::format("create topic {}", topic.name);
  std::array<char, 256> error{};
  const Handle<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> request(
      rd_kafka_NewTopic_new(topic.name.c_str(), topic.partitions,
                            topic.replication_factor.value_or(-1), error.data(), error.size()));
  if (!request) {
    return MakeError(ErrorKind::kInvalid, "cannot {}: {}", operation, error.data());
  }
  const EventHandle event =
      SP_TRY(SendAdminRequest(*client_, operation, timeout_, [&](auto* options, auto* queue) {
        rd_kafka_NewTopic_t* request_pointer = request.get();
        rd_kafka_CreateTopics(client_->handle(), &request_pointer, 1, options, queue);
      }));
  for (const auto* result : GetArraySpan(rd_kafka_CreateTopics_result_topics,
                                         rd_kafka_event_CreateTopics_result(event.get()))) {
    const auto code = rd_kafka_topic_result_error(result);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
      return MakeError(client_->BuildError(operation, code).kind, "cannot {}: {}", operation,
                       rd_kafka_topic_result_error_string(result));
    }
  }
  return {};
}

Result<Offsets> Admin::ListEarliestOffsets(const std::string& topic, int partition_count) const {
  return ListOffsets(topic, partition_count, RD_KAFKA_OFFSET_SPEC_EARLIEST);
}

Result<Offsets> Admin::ListLatestOffsets(const std::string& topic, int partition_count) const {
  return ListOffsets(topic, partition_count, RD_KAFKA_OFFSET_SPEC_LATEST);
}

Result<Offsets> Admin::ListOffsetsAtTime(const std::string& topic, int partition_count,
                                         Timestamp time) const {
  // Lists the high watermarks first, so that a record produced between the two requests is not
  // skipped.
  Offsets offsets = SP_TRY(ListLatestOffsets(topic, partition_count));
  const auto unix_time = std::chrono::ceil<std::chrono::milliseconds>(time.time_since_epoch());
  const Offsets found =
      SP_TRY(ListOffsets(topic, partition_count, std::max<std::int64_t>(unix_time.count(), 0)));
  std::ranges::transform(
      found, offsets, offsets.begin(),
      [](std::int64_t offset, std::int64_t end) { return offset < 0 ? end : offset; });
  return offsets;
}

Result<Offsets> Admin::ListOffsets(const std::string& topic, int partition_count,
                                   std::int64_t offset_spec) const {
  const std::string operation = fmt::format("list the offsets of topic {}", topic);
  const PartitionList list = BuildPartitionList(topic, partition_count, offset_spec);
  const EventHandle event =
      SP_TRY(SendAdminRequest(*client_, operation, timeout_, [&](auto* options, auto* queue) {
        rd_kafka_ListOffsets(client_->handle(), list.get(), options, queue);
      }));
  Offsets offsets(static_cast<std::size_t>(partition_count), kNoOffset);
  for (const auto* info : GetArraySpan(rd_kafka_ListOffsets_result_infos,
                                       rd_kafka_event_ListOffsets_result(event.get()))) {
    const auto* partition = rd_kafka_ListOffsetsResultInfo_topic_partition(info);
    if (partition->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      return std::unexpected(client_->BuildError(operation, partition->err));
    }
    offsets.at(static_cast<std::size_t>(partition->partition)) = partition->offset;
  }
  return offsets;
}

Result<std::vector<CommittedOffset>> Admin::ListCommittedOffsets(const std::string& group,
                                                                 const std::string& topic,
                                                                 int partition_count) const {
  const std::string operation = fmt::format("read the offsets of group {}", group);
  const PartitionList list = BuildPartitionList(topic, partition_count, RD_KAFKA_OFFSET_INVALID);
  const Handle<rd_kafka_ListConsumerGroupOffsets_t, rd_kafka_ListConsumerGroupOffsets_destroy>
      request(rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), list.get()));
  const EventHandle event =
      SP_TRY(SendAdminRequest(*client_, operation, timeout_, [&](auto* options, auto* queue) {
        rd_kafka_ListConsumerGroupOffsets_t* request_pointer = request.get();
        rd_kafka_ListConsumerGroupOffsets(client_->handle(), &request_pointer, 1, options, queue);
      }));
  std::vector<CommittedOffset> offsets(static_cast<std::size_t>(partition_count));
  for (const auto* result :
       GetArraySpan(rd_kafka_ListConsumerGroupOffsets_result_groups,
                    rd_kafka_event_ListConsumerGroupOffsets_result(event.get()))) {
    if (const auto code = rd_kafka_error_code(rd_kafka_group_result_error(result))) {
      return std::unexpected(client_->BuildError(operation, code));
    }
    const auto* found = rd_kafka_group_result_partitions(result);
    for (const auto& partition : std::span(found->elems, static_cast<std::size_t>(found->cnt))) {
      if (partition.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        return std::unexpected(client_->BuildError(operation, partition.err));
      }
      offsets.at(static_cast<std::size_t>(partition.partition)) = {
          .offset = std::max(partition.offset, kNoOffset),
          .metadata = {static_cast<const char*>(partition.metadata), partition.metadata_size}};
    }
  }
  return offsets;
}

}  // namespace sidepost::kafka
