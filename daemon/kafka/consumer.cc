#include "kafka/consumer.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <future>
#include <thread>
#include <utility>

#include "kafka/client.h"
#include "kafka/handles.h"

namespace sidepost::kafka {
namespace {

constexpr Duration kLeaveTimeout = std::chrono::seconds(2);

Properties GetDefaultConsumerProperties() {
  return {
      // Bounds the reassignment of a dead member's partitions. It is a broker's default minimum.
      {"session.timeout.ms", "6000"},
      // After a member leaves, reassignment takes one heartbeat and then one fetch.
      {"heartbeat.interval.ms", "300"},
      {"fetch.wait.max.ms", "300"},
      {"topic.metadata.refresh.interval.ms", "30000"},
      // These bound memory. A compressed fetch may still expand to ten times its size.
      {"fetch.max.bytes", "524288"},
      {"queued.max.messages.kbytes", "4096"},
      {"queued.min.messages", "8000"},
      {"fetch.queue.backoff.ms", "5"}};
}

Properties GetRequiredConsumerProperties(const std::string& group) {
  return {{"group.id", group},
          // FetchFrom() outside a rebalance needs the eager protocol.
          {"group.protocol", "classic"},
          {"partition.assignment.strategy", "roundrobin,range"},
          {"enable.auto.commit", "false"},
          {"enable.auto.offset.store", "false"},
          {"enable.partition.eof", "true"},
          // If an offset is out of range, only `earliest` skips no record.
          {"auto.offset.reset", "earliest"},
          {"fetch.error.backoff.ms", std::to_string(ToMilliseconds(Consumer::kFetchErrorBackoff))},
          // A producer setting. It limits no consumed record, but must not exceed fetch.max.bytes.
          {"message.max.bytes", "100000"}};
}

PartitionList ToPartitionList(std::span<const TopicPartitionOffset> offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [topic, partition, offset, metadata] : offsets) {
    auto* entry = rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition);
    entry->offset = offset;
    if (metadata.empty()) continue;
    entry->metadata = strdup(metadata.c_str());  // The list frees it.
    entry->metadata_size = metadata.size();
  }
  return list;
}

message::NullableBytes ToNullableBytes(const void* data, std::size_t size) {
  if (data == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(data), size);
}

// A producer may send any timestamp. This clamps it to the years 1970 to 9999, which both Postgres
// and Protobuf accept.
Timestamp GetRecordTimestamp(const rd_kafka_message_t& message) {
  constexpr std::int64_t kMaxTimestampMs = 253'402'300'799'999;
  const std::int64_t ms = rd_kafka_message_timestamp(&message, nullptr);
  return Timestamp(std::chrono::milliseconds(std::clamp<std::int64_t>(ms, 0, kMaxTimestampMs)));
}

}  // namespace

struct Consumer::State {
  static void OnRebalance(rd_kafka_t* handle, rd_kafka_resp_err_t event,
                          rd_kafka_topic_partition_list_t* partitions, void* opaque) {
    auto& state = Client::GetOwner<State>(opaque);
    state.is_fetching = false;
    auto& assigned = state.assignment.emplace();
    if (event != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
      rd_kafka_assign(handle, nullptr);
      return;
    }
    for (const auto& entry :
         std::span(partitions->elems, static_cast<std::size_t>(partitions->cnt))) {
      assigned.push_back({.topic = entry.topic, .partition = entry.partition});
    }
    rd_kafka_assign(handle, ToPartitionList({}).get());
  }

  message::Record ToRecord() {
    headers.clear();
    rd_kafka_headers_t* list = nullptr;
    if (rd_kafka_message_headers(message.get(), &list) == RD_KAFKA_RESP_ERR_NO_ERROR) {
      const char* name = nullptr;
      const void* value = nullptr;
      std::size_t size = 0;
      while (rd_kafka_header_get_all(list, headers.size(), &name, &value, &size) ==
             RD_KAFKA_RESP_ERR_NO_ERROR) {
        headers.push_back({.name = name, .value = ToNullableBytes(value, size)});
      }
    }
    return {.key = ToNullableBytes(message->key, message->key_len),
            .value = ToNullableBytes(message->payload, message->len),
            .headers = headers};
  }

  std::optional<std::vector<TopicPartitionOffset>> assignment;
  std::optional<Error> error;
  bool is_fetching = false;
  std::shared_ptr<Client> client;  // Outlives the handles below.
  QueueHandle queue;
  MessageHandle message;
  std::vector<message::Header> headers;
  PollResult poll_result;
};

Result<std::unique_ptr<Consumer>> Consumer::Join(ClientSettings settings, const std::string& group,
                                                 std::span<const std::string> topics,
                                                 const Wakeup& wakeup) {
  auto state = std::make_unique<State>();
  state->client = SP_TRY(Client::Open(
      std::move(settings),
      {.type = RD_KAFKA_CONSUMER,
       .defaults = GetDefaultConsumerProperties(),
       .required = GetRequiredConsumerProperties(group),
       .configure = [](auto* conf) { rd_kafka_conf_set_rebalance_cb(conf, State::OnRebalance); },
       .owner = state.get()}));
  rd_kafka_t* handle = state->client->handle();
  rd_kafka_poll_set_consumer(handle);
  state->queue.reset(rd_kafka_queue_get_consumer(handle));
  constexpr std::uint64_t kEventfdIncrement = 1;
  rd_kafka_queue_io_event_enable(state->queue.get(), wakeup.fd(), &kEventfdIncrement,
                                 sizeof(kEventfdIncrement));

  const PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(topics.size())));
  for (const std::string& topic : topics) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
  }
  if (const auto code = rd_kafka_subscribe(handle, list.get())) {
    return std::unexpected(state->client->BuildError(fmt::format("join group {}", group), code));
  }
  return std::unique_ptr<Consumer>(new Consumer(std::move(state)));
}

Consumer::Consumer(std::unique_ptr<State> state) : state_(std::move(state)) {}

// rd_kafka_consumer_close() cannot be cancelled, and blocks while the group coordinator is
// unreachable, so it runs on a separate thread.
Consumer::~Consumer() {
  rd_kafka_queue_io_event_enable(state_->queue.get(), -1, nullptr, 0);
  state_->message.reset();
  state_->queue.reset();
  std::promise<void> close_promise;
  const auto close_future = close_promise.get_future();
  std::thread close_thread(
      [state = std::move(state_), close_promise = std::move(close_promise)]() mutable {
        rd_kafka_consumer_close(state->client->handle());
        state.reset();
        close_promise.set_value();
      });
  close_future.wait_for(kLeaveTimeout) == std::future_status::ready ? close_thread.join()
                                                                    : close_thread.detach();
}

const PollResult* Consumer::Poll() {
  State& state = *state_;
  for (;;) {
    state.message.reset(rd_kafka_consumer_poll(state.client->handle(), 0));
    const rd_kafka_message_t* message = state.message.get();
    if (message == nullptr) return nullptr;
    const std::string_view topic = message->rkt == nullptr ? "" : rd_kafka_topic_name(message->rkt);
    const bool is_partition_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR && !is_partition_end) {
      state.error = state.client->BuildError(
          topic.empty() ? "consume" : fmt::format("consume topic {}", topic), message->err);
      continue;
    }
    state.poll_result = {
        .topic = topic,
        .partition = message->partition,
        .next_offset = is_partition_end ? message->offset : message->offset + 1,
        .record = is_partition_end ? std::nullopt : std::optional(state.ToRecord()),
        .timestamp = GetRecordTimestamp(*message)};
    return &state.poll_result;
  }
}

std::optional<std::vector<TopicPartitionOffset>> Consumer::TakeAssignment() {
  return std::exchange(state_->assignment, std::nullopt);
}

Status Consumer::FetchFrom(std::span<const TopicPartitionOffset> offsets) {
  if (!std::exchange(state_->is_fetching, !offsets.empty()) && offsets.empty()) return {};
  const Client& client = *state_->client;
  if (const auto code = rd_kafka_assign(client.handle(), ToPartitionList(offsets).get())) {
    return std::unexpected(client.BuildError("start fetching", code));
  }
  return {};
}

void Consumer::Commit(std::span<const TopicPartitionOffset> offsets) {
  if (offsets.empty()) return;
  rd_kafka_commit(state_->client->handle(), ToPartitionList(offsets).get(), /*async=*/1);
}

std::optional<std::int64_t> Consumer::GetEndOffset(const std::string& topic,
                                                   std::int32_t partition) const {
  std::int64_t start = -1;
  std::int64_t end = -1;
  rd_kafka_get_watermark_offsets(state_->client->handle(), topic.c_str(), partition, &start, &end);
  return end < 0 ? std::nullopt : std::optional(end);
}

std::optional<Error> Consumer::TakeError() { return std::exchange(state_->error, std::nullopt); }

bool Consumer::is_broken() const { return state_->client->GetFatalError().has_value(); }

}  // namespace sidepost::kafka
