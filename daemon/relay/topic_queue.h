#pragma once

#include <cstddef>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "config/topology.h"
#include "kafka/delivery_report.h"
#include "relay/commands.h"
#include "relay/events.h"
#include "relay/outbox_entry.h"
#include "relay/parked_scan.h"
#include "relay/pending_entry_tracker.h"

namespace sidepost::relay {

// The part of RelayCore that queues one topic's pending entries by partition. Each partition has at
// most one batch in flight, made of its oldest entries.
//
// If a batch of record_count > 1 fails, max_batch_records becomes record_count / 2. A record that
// fails in a batch of 1 is held for a retry or dead-lettered. If the whole topic fails, it is
// blocked: its entries are parked, which frees their memory for other topics.
class TopicQueue {
 public:
  struct Context {
    const CoreOptions& options;
    PendingEntryTracker& tracker;
    std::deque<Command>& commands;
  };

  TopicQueue(std::string name, const Context& context);

  // An error blocks the topic. Returns whether that changed; ApplyMetadata() must then follow.
  bool ApplySettings(const Result<config::TopicSettings>& settings);
  void ApplyMetadata(const ClusterMetadata& metadata);

  // Entries must arrive in the order in which they were read.
  void AcceptLogEntry(OutboxEntry& entry);
  void AcceptParkedEntries(std::span<OutboxEntry> entries, bool is_last_batch);

  // Appends a batch for each idle partition that has entries.
  void ListProduceBatches(std::vector<ProduceBatch>& batches) const;
  void OnBatchProduced(int partition_index, const ProduceResult& result, Instant now);
  void MarkPartitionBusy(int partition_index, Instant sent_at);

  // Returns the number of entries that `report` settles as delivered. `jitter` is in [0, 1].
  std::size_t OnDeliveryReport(const kafka::DeliveryReport& report, double jitter);

  // The next batch of parked entries is read only after every queued entry is settled.
  [[nodiscard]] bool CanReadParked() const {
    return !partitions_.empty() && parked_scan_.has_unread() && queued_count_ == 0;
  }
  [[nodiscard]] bool HasSendableParkedRows() const {
    return parked_scan_.has_unread() && !block_cause_;
  }
  [[nodiscard]] bool IsBlockedWithParkedRows() const {
    return parked_scan_.has_unread() && block_cause_;
  }
  [[nodiscard]] bool HasEntriesInFlight() const;

  // Why entries are delayed, if any are.
  [[nodiscard]] std::optional<std::string> GetDegradedCause() const;

  [[nodiscard]] ParkedScan& parked_scan() { return parked_scan_; }
  [[nodiscard]] const ParkedScan& parked_scan() const { return parked_scan_; }
  [[nodiscard]] bool is_supported() const { return is_supported_; }

 private:
  struct Partition {
    std::vector<OutboxEntry*> entries;
    std::size_t in_flight_count = 0;  // A prefix of `entries`.
    std::size_t max_batch_records = std::numeric_limits<int>::max();
  };

  [[nodiscard]] std::size_t ComputePartitionIndex(const OutboxEntry& entry) const;
  [[nodiscard]] Duration GetStallDuration(const ClusterMetadata& metadata) const;
  void RequireTopic();
  void EnqueueEntry(OutboxEntry& entry);
  void FinishDeliveredEntries(Partition& partition, std::size_t record_count);
  void HandleRecordFailure(Partition& partition, const kafka::DeliveryReport& report,
                           double jitter);
  void DeadLetterOversizedEntry(OutboxEntry& entry);
  std::vector<OutboxEntry*> TakeQueuedEntries();
  void ParkEntry(OutboxEntry& entry);
  void ParkQueuedEntries();
  void BlockTopic(std::string cause);
  void RecordBlockCause();
  void CountFailedAttempts(std::size_t count);
  void LogWarning(std::string message);

  const std::string name_;
  const Context context_;
  config::TopicSettings settings_;
  PartitionFunction partition_function_ = nullptr;

  std::vector<Partition> partitions_;           // Empty while blocked or without metadata.
  std::vector<OutboxEntry*> unrouted_entries_;  // Queued while partitions_ is empty.
  std::size_t queued_count_ = 0;                // In partitions_ and unrouted_entries_.
  ParkedScan parked_scan_;

  // The send time of each batch that the producer has not reported, by partition index. It includes
  // batches whose entries were parked since, and batches of earlier sessions.
  std::map<int, Instant> busy_partitions_;

  bool is_supported_ = true;
  bool has_metadata_ = false;
  bool is_interrupted_ = false;             // Nothing is sent until the next ApplyMetadata().
  std::optional<std::string> block_cause_;  // While set, every entry is parked.
  std::string last_error_;
};

}  // namespace sidepost::relay
