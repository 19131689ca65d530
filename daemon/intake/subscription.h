#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "intake/commands.h"

namespace sidepost::intake {

// The part of the core that decides which topics the consumer subscribes to, when the consumer is
// replaced, and the health of `intake.kafka` and `intake.topics`.
//
// librdkafka carries its offsets over to a recreated topic and is slow to detect a new one, so any
// change in the topics' metadata replaces the consumer.
class Subscription {
 public:
  // Commands are appended to `commands`, which must outlive this object.
  explicit Subscription(CommandQueue& commands) : commands_(commands) {}

  // Subscribes to the handlers' topics, except those in `state.settings_errors`, which the group
  // then assigns to other replicas. Returns true if it closed the consumer.
  [[nodiscard]] bool SetTopics(const DatabaseState& state, Instant now);

  // While yielding, there is no consumer, but the metadata is still refreshed. Returns true if it
  // closed the consumer.
  [[nodiscard]] bool SetYielding(bool is_yielding, Instant now);

  // Records that were polled at `now` may belong to a recreated topic if the metadata is too old.
  // In that case the next RefreshIfDue() issues its command.
  void RequireMetadataForRecords(Instant now);
  void RefreshIfDue(Instant now);
  [[nodiscard]] Instant next_refresh() const { return next_refresh_; }

  // Returns true if it closed the consumer.
  [[nodiscard]] bool OnTopicsDescribed(const Result<kafka::TopicInfos>& infos,
                                       bool is_consumer_broken, Instant now);
  void OnConsumerOpened(const Result<std::string>& cluster_id, Instant now);

  // A consumer error degrades `intake.kafka` until ClearError().
  void RecordError(const Error& error);
  void ClearError() { consumer_error_.clear(); }

  // Returns true if there was a consumer.
  bool CloseConsumer();

  [[nodiscard]] bool has_consumer() const { return !topics_.empty(); }
  [[nodiscard]] const std::string& cluster_id() const { return cluster_id_; }
  [[nodiscard]] const TopicMetadataMap& topics() const { return topics_; }

  // True if Kafka has reported, since the process started, that `topic` does not exist.
  [[nodiscard]] bool WasMissing(const std::string& topic) const {
    return missing_topics_.contains(topic);
  }

 private:
  TopicMetadataMap SelectUsableTopics(const kafka::TopicInfos& infos);
  void CompleteRefresh(Instant now);
  bool FailRefresh(const Error& error, Instant now);
  void ScheduleRefresh(Instant now);
  void ReportKafkaHealth(telemetry::HealthStatus status, const std::string& cause);
  void ReportTopicsHealth(const std::string& cause);

  CommandQueue& commands_;
  std::vector<std::string> topic_names_;
  std::string cluster_id_;
  TopicMetadataMap topics_;          // Of the open consumer.
  TopicMetadataMap opening_topics_;  // Of the OpenConsumer command in progress.
  std::set<std::string> missing_topics_;
  bool is_yielding_ = false;
  bool has_stale_metadata_ = false;  // A broker told the consumer that a topic does not exist.

  std::string topic_error_;
  std::string consumer_error_;
  std::string reported_kafka_cause_;
  std::string reported_topics_cause_;

  Instant next_refresh_ = Instant::max();
  Instant refresh_started_at_;
  std::optional<Instant> last_response_at_;  // Unset while there is no admin client.
  Instant metadata_valid_until_;
};

}  // namespace sidepost::intake
