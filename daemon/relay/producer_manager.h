#pragma once

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "base/wakeup.h"
#include "config/topology.h"
#include "kafka/producer.h"
#include "kafka/settings.h"
#include "telemetry/health.h"

namespace sidepost::relay {

// Owns the producer, refreshes topic metadata, and creates missing topics if kafka.create_topics is
// set. These calls block, so they run on a separate thread; the relay thread reads the snapshots.
//
// A service that only consumes may have no right to write. Until its first RequireTopic(), its
// producer only requests metadata, and its snapshots list no topic.
class ProducerManager {
 public:
  struct MetadataSnapshot {
    std::shared_ptr<kafka::Producer> producer;
    // An error is specific to its topic. A topic whose metadata request failed is absent.
    config::NameMap<Result<kafka::Producer::AttachedTopic>> topics{};
    Instant requested_at{};             // Start of the last refresh.
    std::optional<Instant> up_since{};  // Unset while the cluster is unreachable.
  };

  // Fails if librdkafka rejects the settings. `wakeup` is notified of each new snapshot and of
  // delivery reports.
  static Result<std::unique_ptr<ProducerManager>> Start(const config::Topology& topology,
                                                        telemetry::Health& health,
                                                        const Wakeup& wakeup);

  ProducerManager(const config::Topology& topology, telemetry::Health& health,
                  const Wakeup& wakeup);

  [[nodiscard]] std::shared_ptr<const MetadataSnapshot> snapshot() const;

  // Adds `topic`, which has entries to send, to each refresh, and creates it if it is missing.
  void RequireTopic(const std::string& topic, const config::TopicSettings& settings);

  // Requests a new producer, unless `producer` has already been replaced.
  void ReplaceProducer(const kafka::Producer& producer);

 private:
  struct RequiredTopic {
    config::TopicSettings settings;
    bool should_create;
  };

  void RunLoop(const std::stop_token& stop);
  Status OpenProducer();
  Status RefreshMetadata(const config::NameMap<RequiredTopic>& required,
                         const std::stop_token& stop);
  Result<kafka::Producer::AttachedTopic> ResolveTopic(const std::string& name,
                                                      const RequiredTopic& required,
                                                      const Result<kafka::TopicInfo>& info);
  Status CheckProducerFailures();
  void UpdateHealth();
  void PublishSnapshot();

  const kafka::ClientSettings settings_;
  const std::size_t max_record_bytes_;
  const bool create_topics_;
  const std::vector<std::string> consumed_topics_;
  telemetry::Health& health_;
  const Wakeup& wakeup_;

  // Accessed only by thread_.
  std::set<std::string> configured_topics_;
  MetadataSnapshot next_snapshot_;
  Instant last_response_at_;
  config::NameMap<std::string> topic_ids_;
  bool is_metadata_only_ = false;
  Instant opened_at_;
  int fatal_error_count_ = 0;  // Of consecutive producers.
  std::string last_fatal_error_;

  mutable std::mutex mutex_;
  std::condition_variable_any refresh_condition_;
  std::shared_ptr<const MetadataSnapshot> snapshot_;
  config::NameMap<RequiredTopic> required_topics_;
  bool must_produce_;
  bool is_refresh_requested_ = false;
  bool is_replacement_requested_ = false;

  std::jthread thread_;
};

}  // namespace sidepost::relay
