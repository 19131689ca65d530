#include "kafka/producer.h"

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "kafka/client.h"
#include "kafka/handles.h"

namespace sidepost::kafka {
namespace {

// Below the broker's default message.max.bytes of 1 MiB.
constexpr std::size_t kMaxBatchBytes = 1'000'000;
// Upper bounds of the length and delta fields in the record format.
constexpr std::size_t kRecordFramingBytes = 36;
constexpr std::size_t kHeaderFramingBytes = 10;

DeliveryStatus GetDeliveryStatus(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
      return DeliveryStatus::kDelivered;
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR__INVALID_DIFFERENT_RECORD:
      return DeliveryStatus::kRejected;
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_ID:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
      return DeliveryStatus::kTopicFailed;
    case RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER:
    case RD_KAFKA_RESP_ERR_UNKNOWN_PRODUCER_ID:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
      return DeliveryStatus::kInterrupted;
    default:  // Codes below RD_KAFKA_RESP_ERR_UNKNOWN are local to librdkafka.
      return code < RD_KAFKA_RESP_ERR_UNKNOWN ? DeliveryStatus::kInterrupted
                                              : DeliveryStatus::kFailed;
  }
}

// librdkafka treats a null pointer as a null value.
const char* GetData(std::optional<std::string_view> bytes) {
  if (!bytes) {
    return nullptr;
  }
  return bytes->empty() ? "" : bytes->data();
}

std::size_t GetSize(std::optional<std::string_view> bytes) { return bytes ? bytes->size() : 0; }

}  // namespace

// The produce batch of one partition.
struct PartitionBatch {
  std::string_view topic;
  int partition = 0;
  bool is_in_flight = false;
  Instant sent_at{};
  std::size_t bytes = 0;
  std::size_t unreported_count = 0;
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
};

struct Producer::Topic {
  std::string name;
  TopicHandle handle;
  std::map<int, PartitionBatch> batches{};
};

class Producer::Impl {
 public:
  static void OnDelivery(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* opaque) {
    auto& batch = *static_cast<PartitionBatch*>(message->_private);
    if (batch.error == RD_KAFKA_RESP_ERR_NO_ERROR) {
      batch.error = message->err;
    }
    if (--batch.unreported_count == 0) {
      Client::GetOwner<Impl>(opaque).completed_batches.push_back(&batch);
    }
  }

  const Wakeup* wakeup = nullptr;
  std::shared_ptr<Client> client;
  std::mutex topics_mutex;
  std::map<std::string, Topic> topics;
  PartitionList paused_partitions;
  std::vector<PartitionBatch*> completed_batches;
};

std::size_t Producer::Record::CountBytes() const {
  std::size_t bytes = GetSize(key) + GetSize(value);
  for (const Header& header : headers) {
    bytes += header.name.size() + GetSize(header.value);
  }
  return bytes;
}

Result<std::shared_ptr<Producer>> Producer::Open(ClientSettings settings,
                                                 std::size_t max_record_bytes, const Wakeup& wakeup,
                                                 bool is_metadata_only) {
  // Larger than any batch, so that librdkafka never splits one.
  const std::string batch_bytes =
      std::to_string(std::min<std::size_t>(max_record_bytes + 2 * kMaxBatchBytes, 1'000'000'000));
  auto impl = std::make_unique<Impl>();
  impl->wakeup = &wakeup;
  impl->client = SP_TRY(Client::Open(
      std::move(settings),
      {.defaults = {{"retry.backoff.ms", "50"}},
       .required = {{"enable.idempotence", is_metadata_only ? "false" : "true"},
                    {"acks", "all"},
                    {"message.timeout.ms", "0"},
                    {"linger.ms", "0"},
                    {"batch.num.messages", "1000000"},
                    {"batch.size", batch_bytes},
                    {"message.max.bytes", batch_bytes},
                    {"queue.buffering.max.messages", "2147483647"},
                    {"queue.buffering.max.kbytes", "2147483647"}},
       .configure = [](auto* conf) { rd_kafka_conf_set_dr_msg_cb(conf, Impl::OnDelivery); },
       .owner = impl.get()}));
  const std::uint64_t increment = 1;
  const QueueHandle reports(rd_kafka_queue_get_main(impl->client->handle()));
  rd_kafka_queue_io_event_enable(reports.get(), wakeup.fd(), &increment, sizeof increment);
  return std::make_shared<Producer>(std::move(impl));
}

Producer::Producer(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Producer::~Producer() {
  PurgeBatches();
  rd_kafka_poll(impl_->client->handle(), 0);
}

void Producer::PurgeBatches() {
  rd_kafka_purge(impl_->client->handle(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
}

Admin Producer::admin(Duration timeout) const { return {impl_->client, timeout}; }

Result<Producer::AttachedTopic> Producer::AttachTopic(const std::string& name, Duration timeout) {
  const Client& client = *impl_->client;
  const auto build_error = [&](rd_kafka_resp_err_t code) {
    return std::unexpected(client.BuildError(fmt::format("use topic {}", name), code));
  };
  TopicHandle handle(rd_kafka_topic_new(client.handle(), name.c_str(), nullptr));
  if (!handle) {
    return build_error(RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION);
  }
  const rd_kafka_metadata_t* response = nullptr;
  if (const auto code =
          rd_kafka_metadata(client.handle(), 0, handle.get(), &response, ToMilliseconds(timeout))) {
    return build_error(code);
  }
  const MetadataHandle metadata(response);
  if (metadata->topic_cnt != 1) {
    return build_error(RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC);
  }
  if (metadata->topics->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    return build_error(metadata->topics->err);
  }
  const std::scoped_lock lock(impl_->topics_mutex);
  Topic& topic = impl_->topics.try_emplace(name, name, std::move(handle)).first->second;
  return AttachedTopic{.topic = &topic, .partition_count = metadata->topics->partition_cnt};
}

void Producer::PausePartitions(std::span<const Partition> partitions) {
  if (partitions.empty()) {
    return;
  }
  impl_->paused_partitions.reset(
      rd_kafka_topic_partition_list_new(static_cast<int>(partitions.size())));
  for (const auto& [topic, index] : partitions) {
    rd_kafka_topic_partition_list_add(impl_->paused_partitions.get(), topic->name.c_str(), index);
  }
  rd_kafka_pause_partitions(impl_->client->handle(), impl_->paused_partitions.get());
}

bool Producer::AddRecord(Partition partition, const Record& record) {
  PartitionBatch& batch = partition.topic->batches[partition.index];
  const std::size_t bytes =
      record.CountBytes() + kRecordFramingBytes + (kHeaderFramingBytes * record.headers.size());
  const bool is_first = !batch.is_in_flight;
  if (is_first) {
    batch = {.topic = partition.topic->name,
             .partition = partition.index,
             .is_in_flight = true,
             .sent_at = Clock::now()};
  } else if (batch.unreported_count == 0 || batch.bytes + bytes > kMaxBatchBytes) {
    return false;
  }

  Handle<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(
      rd_kafka_headers_new(record.headers.size()));
  for (const auto& [name, value] : record.headers) {
    rd_kafka_header_add(headers.get(), GetData(name), std::ssize(name), GetData(value),
                        static_cast<ssize_t>(GetSize(value)));
  }
  // Not produceva(), which frees the headers twice when it fails.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-vararg)
  const auto code = rd_kafka_producev(
      impl_->client->handle(), RD_KAFKA_VTYPE_RKT, partition.topic->handle.get(),
      RD_KAFKA_VTYPE_PARTITION, partition.index, RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
      RD_KAFKA_VTYPE_KEY, GetData(record.key), GetSize(record.key), RD_KAFKA_VTYPE_VALUE,
      GetData(record.value), GetSize(record.value), RD_KAFKA_VTYPE_HEADERS, headers.get(),
      RD_KAFKA_VTYPE_OPAQUE, &batch, RD_KAFKA_VTYPE_END);
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
    std::ignore = headers.release();  // Ownership passed to the message.
    batch.bytes += bytes;
    ++batch.unreported_count;
    return true;
  }
  if (is_first) {
    batch.error = code;
    impl_->completed_batches.push_back(&batch);
    impl_->wakeup->Notify();
  }
  return is_first;
}

void Producer::ResumePartitions() {
  if (const PartitionList paused = std::move(impl_->paused_partitions)) {
    rd_kafka_resume_partitions(impl_->client->handle(), paused.get());
    rd_kafka_flush(impl_->client->handle(), 0);  // Resuming does not wake the broker threads.
    if (!impl_->completed_batches.empty()) {  // rd_kafka_flush() polls, which consumes the wakeup.
      impl_->wakeup->Notify();
    }
  }
}

std::vector<DeliveryReport> Producer::PollReports() {
  rd_kafka_poll(impl_->client->handle(), 0);
  std::vector<DeliveryReport> reports;
  for (PartitionBatch* batch : std::exchange(impl_->completed_batches, {})) {
    batch->is_in_flight = false;
    reports.push_back({.topic = batch->topic,
                       .partition = batch->partition,
                       .status = GetDeliveryStatus(batch->error),
                       .cause = rd_kafka_err2str(batch->error)});
  }
  return reports;
}

std::vector<Producer::InFlightBatch> Producer::ListInFlightBatches() const {
  std::vector<InFlightBatch> batches;
  const std::scoped_lock lock(impl_->topics_mutex);
  for (const auto& [name, topic] : impl_->topics) {
    for (const auto& [index, batch] : topic.batches) {
      if (batch.is_in_flight) {
        batches.push_back({.topic = name, .partition = index, .sent_at = batch.sent_at});
      }
    }
  }
  return batches;
}

std::optional<std::string> Producer::GetFatalError() const {
  return impl_->client->GetFatalError();
}

}  // namespace sidepost::kafka
