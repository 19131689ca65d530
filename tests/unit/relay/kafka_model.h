#pragma once

// A model of a Kafka cluster and of the batches that producers have in flight.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "config/topology.h"
#include "kafka/delivery_report.h"
#include "relay/events.h"
#include "unit/relay/postgres_model.h"

namespace sidepost::relay::simulation {

using ProducerId = int;

enum class TopicState : std::uint8_t { kHealthy, kForbidden, kStalled };
enum class Interruption : std::uint8_t { kNone, kBeforeWrite, kAfterWrite };

class KafkaModel {
 public:
  struct Topic {
    int partition_count = 1;
    TopicState state = TopicState::kHealthy;
  };
  struct Batch {
    ProducerId producer = 0;
    std::string_view topic;  // A key of topics().
    int partition = 0;
    std::vector<EventIndex> records;
    Instant sent_at;
  };

  explicit KafkaModel(config::NameMap<Topic> topics) : topics_(std::move(topics)) {}

  // Returns false if the producer already has a batch in flight on the partition.
  [[nodiscard]] bool SendBatch(Batch batch) {
    batch.topic = topics_.find(batch.topic)->first;
    const bool is_idle = std::ranges::none_of(in_flight_, [&](const Batch& other) {
      return other.producer == batch.producer && other.topic == batch.topic &&
             other.partition == batch.partition;
    });
    in_flight_.push_back(std::move(batch));
    return is_idle;
  }

  // Completes the batch in flight at `index`, unless its topic is stalled or the cluster is down.
  // The batch of a producer that was destroyed can still be written.
  std::optional<std::pair<ProducerId, kafka::DeliveryReport>> CompleteBatch(
      std::size_t index, Interruption interruption, const std::deque<ModelEvent>& events) {
    const auto found = std::next(in_flight_.begin(), static_cast<std::ptrdiff_t>(index));
    if (!up_since_ || topics_.find(found->topic)->second.state == TopicState::kStalled) {
      return std::nullopt;
    }
    const Batch batch = std::move(*found);
    in_flight_.erase(found);
    kafka::DeliveryStatus status = kafka::DeliveryStatus::kInterrupted;
    if (interruption != Interruption::kBeforeWrite) status = WriteBatch(batch, events);
    if (interruption == Interruption::kAfterWrite) status = kafka::DeliveryStatus::kInterrupted;
    return std::pair(batch.producer, kafka::DeliveryReport{.topic = batch.topic,
                                                           .partition = batch.partition,
                                                           .status = status,
                                                           .cause = "simulated"});
  }

  [[nodiscard]] ClusterMetadata DescribeTopics(const TopicSet& names, Instant now) const {
    ClusterMetadata metadata{.partition_counts = {}, .requested_at = now, .up_since = up_since_};
    for (const std::string& name : names) {
      const Topic& topic = topics_.at(name);
      metadata.partition_counts.emplace(
          name, topic.state == TopicState::kForbidden
                    ? MakeError(ErrorKind::kDenied, "topic authorization failed")
                    : Result<int>(topic.partition_count));
    }
    return metadata;
  }

  void SetReachable(bool is_reachable, Instant now) {
    up_since_ = is_reachable ? up_since_.value_or(now) : std::optional<Instant>();
  }

  [[nodiscard]] config::NameMap<Topic>& topics() { return topics_; }
  [[nodiscard]] const std::list<Batch>& in_flight() const { return in_flight_; }
  [[nodiscard]] bool is_reachable() const { return up_since_.has_value(); }

  // Every record of every partition, in write order, with its partition index.
  [[nodiscard]] const std::vector<std::pair<EventIndex, int>>& records() const { return records_; }

 private:
  kafka::DeliveryStatus WriteBatch(const Batch& batch, const std::deque<ModelEvent>& events) {
    if (topics_.find(batch.topic)->second.state == TopicState::kForbidden) {
      return kafka::DeliveryStatus::kTopicFailed;
    }
    for (const EventIndex index : batch.records) {
      const ModelEvent& event = events[index];
      if (event.is_rejected_by_broker) return kafka::DeliveryStatus::kRejected;
      if (solo_failure_counts_[index] < event.failure_count) {
        if (batch.records.size() == 1) ++solo_failure_counts_[index];
        return kafka::DeliveryStatus::kFailed;
      }
    }
    for (const EventIndex index : batch.records) records_.emplace_back(index, batch.partition);
    return kafka::DeliveryStatus::kDelivered;
  }

  config::NameMap<Topic> topics_;
  std::map<EventIndex, int> solo_failure_counts_;
  std::list<Batch> in_flight_;
  std::vector<std::pair<EventIndex, int>> records_;
  std::optional<Instant> up_since_ = Instant();
};

}  // namespace sidepost::relay::simulation
