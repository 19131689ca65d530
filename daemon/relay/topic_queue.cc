#include "relay/topic_queue.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <iterator>
#include <string_view>
#include <utility>

#include "base/check.h"
#include "dead_letters/reasons.h"
#include "message/identity.h"

namespace sidepost::relay {
namespace {

// Timeouts for an unacknowledged batch. They run only while metadata requests succeed.
constexpr Duration kParkStallTimeout = std::chrono::seconds(3);
constexpr Duration kReplaceProducerStallTimeout = std::chrono::seconds(30);

}  // namespace

TopicQueue::TopicQueue(std::string name, const Context& context)
    : name_(std::move(name)), context_(context) {}

bool TopicQueue::ApplySettings(const Result<config::TopicSettings>& settings) {
  if (settings) {
    settings_ = *settings;
    partition_function_ = context_.options.select_partition_function(settings_.partitioner);
  } else {
    BlockTopic(settings.error().message);
  }
  return std::exchange(is_supported_, settings.has_value()) != settings.has_value();
}

void TopicQueue::ApplyMetadata(const ClusterMetadata& metadata) {
  if (!is_supported_) return;
  is_interrupted_ = false;
  const auto found = metadata.partition_counts.find(name_);
  has_metadata_ = found != metadata.partition_counts.end() && found->second;
  if (!has_metadata_) {
    if (found != metadata.partition_counts.end()) BlockTopic(found->second.error().message);
    if (queued_count_ > 0 || parked_scan_.MustParkNewEntries()) RequireTopic();
    return;
  }

  const Duration stall_duration = GetStallDuration(metadata);
  if (stall_duration > kReplaceProducerStallTimeout) {
    context_.commands.emplace_back(command::ReplaceProducer{});
  }
  if (stall_duration > kParkStallTimeout) {
    BlockTopic(fmt::format(
        "topic {} does not acknowledge writes within {}; check its leaders and replicas", name_,
        FormatDuration(kParkStallTimeout)));
    return;
  }
  if (std::ssize(partitions_) == *found->second) return;

  const std::vector<OutboxEntry*> entries = TakeQueuedEntries();
  block_cause_.reset();
  partitions_ = std::vector<Partition>(static_cast<std::size_t>(*found->second));
  for (OutboxEntry* entry : entries) EnqueueEntry(*entry);
}

Duration TopicQueue::GetStallDuration(const ClusterMetadata& metadata) const {
  Duration longest{0};
  if (!metadata.up_since) return longest;
  for (const auto& [index, sent_at] : busy_partitions_) {
    longest = std::max(longest,
                       GetInterval(std::max(sent_at, *metadata.up_since), metadata.requested_at));
  }
  return longest;
}

void TopicQueue::RequireTopic() {
  if (!is_supported_) return;
  context_.commands.emplace_back(command::RequireTopic{.topic = name_, .settings = settings_});
}

void TopicQueue::AcceptLogEntry(OutboxEntry& entry) {
  if (parked_scan_.MustParkNewEntries()) {
    ParkEntry(entry);
    return;
  }
  if (!has_metadata_ && queued_count_ == 0) RequireTopic();
  if (block_cause_) {
    ParkEntry(entry);
    RecordBlockCause();
  } else {
    EnqueueEntry(entry);
  }
}

void TopicQueue::AcceptParkedEntries(std::span<OutboxEntry> entries, bool is_last_batch) {
  SP_CHECK(CanReadParked());
  for (OutboxEntry& entry : entries) {
    if (parked_scan_.VisitEntry(entry.position, entry.event.key, entry.is_held)) {
      EnqueueEntry(entry);
    } else {
      context_.tracker.ParkEntry(name_, entry);
    }
  }
  if (is_last_batch) parked_scan_.MarkEndReached();
}

void TopicQueue::EnqueueEntry(OutboxEntry& entry) {
  SP_CHECK(!block_cause_);
  if (entry.has_event) {
    ++queued_count_;
    (partitions_.empty() ? unrouted_entries_ : partitions_[ComputePartitionIndex(entry)].entries)
        .push_back(&entry);
  } else if (entry.bytes > context_.options.outbox.max_message_bytes) {
    DeadLetterOversizedEntry(entry);
  } else {
    context_.commands.emplace_back(
        command::ReportMissingEvent{.topic = name_, .id = entry.event.id});
    context_.tracker.FinishEntry(name_, entry);
  }
}

std::size_t TopicQueue::ComputePartitionIndex(const OutboxEntry& entry) const {
  std::array<char, 32> hex_id{};
  if (!entry.event.key) hex_id = message::FormatHex(entry.event.id);
  const std::string_view key =
      entry.event.key.value_or(std::string_view(hex_id.data(), hex_id.size()));
  return static_cast<std::size_t>(partition_function_(key, static_cast<int>(partitions_.size())));
}

void TopicQueue::ListProduceBatches(std::vector<ProduceBatch>& batches) const {
  if (is_interrupted_ || queued_count_ == 0) return;
  for (int index = 0; const Partition& partition : partitions_) {
    if (!partition.entries.empty() && !busy_partitions_.contains(index)) {
      batches.push_back(
          {.topic = name_,
           .partition = index,
           .settings = &settings_,
           .entries = partition.entries,
           .max_record_count = std::min(partition.entries.size(), partition.max_batch_records)});
    }
    ++index;
  }
}

void TopicQueue::OnBatchProduced(int partition_index, const ProduceResult& result, Instant now) {
  Partition& partition = partitions_.at(static_cast<std::size_t>(partition_index));
  SP_CHECK(partition.in_flight_count == 0);
  for (const std::size_t index : result.oversized_indexes) {
    DeadLetterOversizedEntry(*std::exchange(partition.entries.at(index), nullptr));
  }
  if (!result.oversized_indexes.empty()) queued_count_ -= std::erase(partition.entries, nullptr);
  SP_CHECK(result.record_count <= std::min(partition.entries.size(), partition.max_batch_records));
  partition.in_flight_count = result.record_count;
  if (result.record_count > 0) MarkPartitionBusy(partition_index, now);
}

void TopicQueue::MarkPartitionBusy(int partition_index, Instant sent_at) {
  const bool was_idle = busy_partitions_.emplace(partition_index, sent_at).second;
  SP_CHECK(was_idle);
}

std::size_t TopicQueue::OnDeliveryReport(const kafka::DeliveryReport& report, double jitter) {
  busy_partitions_.erase(report.partition);
  if (report.partition >= std::ssize(partitions_)) return 0;
  Partition& partition = partitions_[static_cast<std::size_t>(report.partition)];
  const std::size_t record_count = std::exchange(partition.in_flight_count, 0);
  if (record_count == 0) return 0;  // TakeQueuedEntries() removed the batch's entries.

  switch (report.status) {
    case kafka::DeliveryStatus::kDelivered:
      FinishDeliveredEntries(partition, record_count);
      return record_count;
    case kafka::DeliveryStatus::kInterrupted:
      LogWarning(fmt::format("a produce request for topic {} was interrupted and is retried: {}",
                             name_, report.cause));
      is_interrupted_ = true;
      break;
    case kafka::DeliveryStatus::kTopicFailed:
      CountFailedAttempts(record_count);
      BlockTopic(fmt::format("cannot write to topic {}: {}", name_, report.cause));
      break;
    case kafka::DeliveryStatus::kRejected:
    case kafka::DeliveryStatus::kFailed:
      if (record_count == 1) {
        HandleRecordFailure(partition, report, jitter);
      } else {
        partition.max_batch_records = record_count / 2;
      }
      break;
  }
  return 0;
}

void TopicQueue::FinishDeliveredEntries(Partition& partition, std::size_t record_count) {
  SP_CHECK(record_count <= partition.entries.size() && record_count <= queued_count_);
  for (OutboxEntry* entry : std::span(partition.entries).first(record_count)) {
    context_.tracker.FinishEntry(name_, *entry);
  }
  partition.entries.erase(partition.entries.begin(),
                          partition.entries.begin() + static_cast<std::ptrdiff_t>(record_count));
  queued_count_ -= record_count;
  // The limit grows by only a quarter, because the topic's max.message.bytes may have lowered it.
  if (record_count == partition.max_batch_records) {
    partition.max_batch_records += (record_count / 4) + 1;
  }
  if (parked_scan_.hold_count() == 0) last_error_.clear();
}

void TopicQueue::HandleRecordFailure(Partition& partition, const kafka::DeliveryReport& report,
                                     double jitter) {
  OutboxEntry& entry = *partition.entries.front();
  partition.entries.erase(partition.entries.begin());
  --queued_count_;
  CountFailedAttempts(1);

  const RetryPolicy& retry = context_.options.outbox.retry;
  const int failed_attempts = entry.failed_attempts + 1;
  PendingEntryTracker& tracker = context_.tracker;
  if (report.status == kafka::DeliveryStatus::kRejected) {
    tracker.DeadLetterEntry(name_, entry, dead_letters::kTransportNonRetriable, report.cause);
  } else if (retry.IsExhausted(failed_attempts)) {
    tracker.DeadLetterEntry(name_, entry, dead_letters::kRetryExhausted, report.cause);
  } else {
    last_error_ = fmt::format("an event for topic {} waits for a retry: {}", name_, report.cause);
    LogWarning(last_error_);
    tracker.HoldEntry(name_, entry, retry.ComputeDelay(failed_attempts, jitter), report.cause);
    ParkQueuedEntries();
    parked_scan_.Restart();
  }
}

void TopicQueue::DeadLetterOversizedEntry(OutboxEntry& entry) {
  CountFailedAttempts(1);
  context_.tracker.DeadLetterEntry(
      name_, entry, dead_letters::kTransportNonRetriable,
      fmt::format("record too large: outbox.max_message_bytes is {}; raise it or publish a "
                  "smaller event",
                  context_.options.outbox.max_message_bytes));
}

// The result keeps each key's order, because a key's entries are all in one partition. A batch in
// flight may still be written; sending its entries again creates duplicates but no reordering.
std::vector<OutboxEntry*> TopicQueue::TakeQueuedEntries() {
  std::vector<OutboxEntry*> entries = std::exchange(unrouted_entries_, {});
  for (Partition& partition : partitions_) {
    entries.insert(entries.end(), partition.entries.begin(), partition.entries.end());
    partition = {};
  }
  SP_CHECK(entries.size() == queued_count_);
  queued_count_ = 0;
  return entries;
}

void TopicQueue::ParkEntry(OutboxEntry& entry) {
  parked_scan_.IncludePosition(entry.position);
  context_.tracker.ParkEntry(name_, entry);
}

void TopicQueue::ParkQueuedEntries() {
  for (OutboxEntry* entry : TakeQueuedEntries()) ParkEntry(*entry);
}

void TopicQueue::BlockTopic(std::string cause) {
  ParkQueuedEntries();
  partitions_.clear();
  block_cause_ = std::move(cause);
  if (parked_scan_.MustParkNewEntries()) RecordBlockCause();
}

void TopicQueue::RecordBlockCause() {
  if (last_error_ == *block_cause_) return;
  last_error_ = *block_cause_;
  LogWarning(fmt::format("{}; the topic's events are parked", last_error_));
}

void TopicQueue::CountFailedAttempts(std::size_t count) {
  context_.commands.emplace_back(command::CountFailedAttempts{.topic = name_, .count = count});
}

void TopicQueue::LogWarning(std::string message) {
  context_.commands.emplace_back(command::LogWarning{std::move(message)});
}

bool TopicQueue::HasEntriesInFlight() const {
  return std::ranges::any_of(
      partitions_, [](const Partition& partition) { return partition.in_flight_count > 0; });
}

std::optional<std::string> TopicQueue::GetDegradedCause() const {
  if (!last_error_.empty() && (parked_scan_.MustParkNewEntries() || queued_count_ > 0)) {
    return last_error_;
  }
  if (parked_scan_.hold_count() == 0) return std::nullopt;
  return fmt::format("an event for topic {} waits for a retry", name_);
}

}  // namespace sidepost::relay
