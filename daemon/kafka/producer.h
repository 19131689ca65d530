#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "base/wakeup.h"
#include "kafka/admin.h"
#include "kafka/delivery_report.h"
#include "kafka/settings.h"

namespace sidepost::kafka {

// A producer that preserves order. With idempotence alone, a later batch can overtake one that
// failed permanently, so each partition has at most one produce batch in flight, which is written
// atomically. Batches never time out.
//
// AttachTopic() and admin() are thread-safe; the other methods belong to one thread.
class Producer {
 public:
  struct Topic;  // Valid for the lifetime of the producer.

  struct Partition {
    Topic* topic;
    int index;
  };
  struct AttachedTopic {
    Topic* topic;
    int partition_count;
  };
  struct Header {
    std::string_view name;
    std::optional<std::string_view> value;
  };
  struct Record {
    std::optional<std::string_view> key;
    std::optional<std::string_view> value;
    std::span<const Header> headers;

    [[nodiscard]] std::size_t CountBytes() const;  // Key, value and headers.
  };
  struct InFlightBatch {
    std::string_view topic;
    int partition;
    Instant sent_at;
  };

  // `wakeup` is notified when PollReports() has results, and must outlive the producer.
  //
  // If `is_metadata_only`, it requests no producer id, for which Kafka requires a write permission,
  // and AddRecord() must not be called.
  static Result<std::shared_ptr<Producer>> Open(ClientSettings settings,
                                                std::size_t max_record_bytes, const Wakeup& wakeup,
                                                bool is_metadata_only = false);

  class Impl;
  explicit Producer(std::unique_ptr<Impl> impl);
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  ~Producer();  // Purges the batches in flight.

  [[nodiscard]] Admin admin(Duration timeout) const;

  // Loads the topic's metadata. Without it, the first batch would be delayed and could be split.
  Result<AttachedTopic> AttachTopic(const std::string& name, Duration timeout);

  // To send: call PausePartitions() with the idle partitions that get more than one record, so that
  // their records form one batch; then AddRecord() for each record; then ResumePartitions().
  void PausePartitions(std::span<const Partition> partitions);
  // Copies `record`. Returns false if the batch is full, which an empty batch never is.
  [[nodiscard]] bool AddRecord(Partition partition, const Record& record);
  void ResumePartitions();

  // Reports the batches that completed since the last call. Their partitions become idle.
  std::vector<DeliveryReport> PollReports();

  // Fails every batch in flight with kInterrupted. One that was written to a socket may be stored.
  void PurgeBatches();

  // The batches that PollReports() has not returned yet.
  [[nodiscard]] std::vector<InFlightBatch> ListInFlightBatches() const;

  // Returns an error if the producer is unusable and must be replaced.
  [[nodiscard]] std::optional<std::string> GetFatalError() const;

 private:
  std::unique_ptr<Impl> impl_;
};

}  // namespace sidepost::kafka
