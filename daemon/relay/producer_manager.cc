#include "relay/producer_manager.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "base/retry_policy.h"
#include "config/kafka_client.h"
#include "telemetry/log.h"

namespace sidepost::relay {
namespace {

constexpr telemetry::ComponentId kKafkaComponent{telemetry::WorkerId::kRelay,
                                                 telemetry::Dependency::kKafka};
constexpr telemetry::ComponentId kTopicsComponent{telemetry::WorkerId::kRelay,
                                                  telemetry::Dependency::kTopics};
constexpr Duration kRefreshInterval = std::chrono::seconds(2);
constexpr Duration kRequestTimeout = std::chrono::seconds(3);
// A response with a higher latency probably waited for a reconnect, so it resets up_since.
constexpr Duration kMaxConnectedLatency = std::chrono::seconds(1);
// A created topic appears in the brokers' metadata after a delay.
constexpr Duration kCreationPollInterval = std::chrono::milliseconds(20);
constexpr int kMaxCreationPolls = 50;

// The minimum lifetime of a producer, by the number of its predecessors that had a fatal error.
constexpr RetryPolicy kReplacementPolicy{.fast_retries = 1,
                                         .backoff = std::chrono::milliseconds(250),
                                         .max_delay = std::chrono::seconds(10)};
// From this many fatal errors on, relay.kafka is unhealthy until a producer has had none for
// kMinHealthyLifetime.
constexpr int kMaxFatalErrorCount = 3;
constexpr Duration kMinHealthyLifetime = std::chrono::seconds(3);

void WarnOnMismatch(const std::string& topic, std::string_view setting_name,
                    std::optional<int> expected, int actual) {
  if (expected && *expected != actual) {
    telemetry::LogWarning(
        "topic {} has {} {}, but {} is configured; Sidepost does not alter existing topics", topic,
        setting_name, actual, *expected);
  }
}

}  // namespace

Result<std::unique_ptr<ProducerManager>> ProducerManager::Start(const config::Topology& topology,
                                                                telemetry::Health& health,
                                                                const Wakeup& wakeup) {
  auto producer_manager = std::make_unique<ProducerManager>(topology, health, wakeup);
  SP_TRY(producer_manager->OpenProducer());
  producer_manager->thread_ =
      std::jthread([self = producer_manager.get()](const auto& stop) { self->RunLoop(stop); });
  return producer_manager;
}

ProducerManager::ProducerManager(const config::Topology& topology, telemetry::Health& health,
                                 const Wakeup& wakeup)
    : settings_(config::BuildKafkaClientSettings(topology)),
      max_record_bytes_(topology.outbox.max_message_bytes),
      create_topics_(topology.kafka.create_topics),
      consumed_topics_(topology.GetConsumedTopics()),
      health_(health),
      wakeup_(wakeup),
      must_produce_(!topology.GetPublishedTopics().empty() || consumed_topics_.empty()) {
  for (const std::string& topic : topology.GetPublishedTopics()) {
    required_topics_[topic] = {.settings = topology.GetTopicSettings(topic), .should_create = true};
  }
  for (const auto& [topic, settings] : topology.topics) {
    if (settings.partitions) {
      required_topics_[topic] = {.settings = settings, .should_create = true};
    }
  }
  for (const auto& [topic, unused] : required_topics_) configured_topics_.insert(topic);
}

std::shared_ptr<const ProducerManager::MetadataSnapshot> ProducerManager::snapshot() const {
  const std::scoped_lock lock(mutex_);
  return snapshot_;
}

void ProducerManager::RequireTopic(const std::string& topic,
                                   const config::TopicSettings& settings) {
  const std::scoped_lock lock(mutex_);
  RequiredTopic& required = required_topics_[topic];
  required.settings = settings;
  const bool is_first_write = !std::exchange(must_produce_, true);
  if (!std::exchange(required.should_create, true) || is_first_write) {
    is_refresh_requested_ = true;
    refresh_condition_.notify_one();
  }
}

void ProducerManager::ReplaceProducer(const kafka::Producer& producer) {
  const std::scoped_lock lock(mutex_);
  if (snapshot_->producer.get() == &producer && !std::exchange(is_replacement_requested_, true)) {
    is_refresh_requested_ = true;
    refresh_condition_.notify_one();
  }
}

void ProducerManager::RunLoop(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    is_refresh_requested_ = false;
    const auto required = required_topics_;
    const Instant now = Clock::now();
    const bool is_backing_off =
        fatal_error_count_ > 0 &&
        now - opened_at_ < kReplacementPolicy.ComputeDelay(fatal_error_count_, 0);
    const bool must_replace = (is_replacement_requested_ && !is_backing_off) ||
                              (must_produce_ && is_metadata_only_) ||
                              now - last_response_at_ > kafka::kReopenAfterOutage;
    lock.unlock();

    Status status = must_replace ? OpenProducer() : Status();
    if (status) status = RefreshMetadata(required, stop);
    if (status) status = CheckProducerFailures();
    if (status) {
      UpdateHealth();
    } else {
      next_snapshot_.up_since.reset();
      health_.SetUnhealthy(kKafkaComponent, status.error().message);
      telemetry::LogWarning("relay: {}", status.error().message);
    }
    PublishSnapshot();

    lock.lock();
    // A topic that is deleted later is recreated only after another RequireTopic().
    for (const auto& [name, topic] : next_snapshot_.topics) {
      required_topics_[name].should_create = required_topics_[name].should_create && !topic;
    }
    const bool is_stable = status && !is_replacement_requested_;
    refresh_condition_.wait_for(lock, stop, is_stable ? kRefreshInterval : kRefreshInterval / 8,
                                [&] { return is_refresh_requested_; });
  }
}

Status ProducerManager::OpenProducer() {
  const bool is_metadata_only = [this] {
    const std::scoped_lock lock(mutex_);
    return !must_produce_;
  }();
  auto producer =
      SP_TRY(kafka::Producer::Open(settings_, max_record_bytes_, wakeup_, is_metadata_only));
  if (auto error =
          next_snapshot_.producer ? next_snapshot_.producer->GetFatalError() : std::nullopt) {
    telemetry::LogWarning("relay: replacing the producer after a fatal error: {}", *error);
    last_fatal_error_ = *std::move(error);
    ++fatal_error_count_;
  }
  next_snapshot_ = {.producer = std::move(producer)};
  is_metadata_only_ = is_metadata_only;
  last_response_at_ = opened_at_ = Clock::now();
  topic_ids_.clear();
  PublishSnapshot();
  const std::scoped_lock lock(mutex_);
  is_replacement_requested_ = false;
  return {};
}

Status ProducerManager::RefreshMetadata(const config::NameMap<RequiredTopic>& required,
                                        const std::stop_token& stop) {
  const Instant requested_at = Clock::now();
  std::vector<std::string> names;
  for (const auto& [name, unused] : required) {
    names.push_back(name);
  }
  // Without required topics, another request must test connectivity.
  if (names.empty() && consumed_topics_.empty())
    SP_TRY(next_snapshot_.producer->admin(kRequestTimeout).GetClusterId());
  if (names.empty())
    SP_TRY(next_snapshot_.producer->admin(kRequestTimeout).DescribeTopics(consumed_topics_));
  const kafka::TopicInfos infos =
      SP_TRY(next_snapshot_.producer->admin(kRequestTimeout).DescribeTopics(names));
  last_response_at_ = Clock::now();

  // A producer with metadata of a deleted topic can wait indefinitely for that topic's leaders.
  const auto is_recreated = [&](const auto& entry) {
    const auto cached = topic_ids_.find(entry.first);
    return entry.second && cached != topic_ids_.end() && cached->second != entry.second->id;
  };
  if (const auto found = std::ranges::find_if(infos, is_recreated); found != infos.end()) {
    telemetry::LogInfo("topic {} was recreated; reconnecting to Kafka", found->first);
    SP_TRY(OpenProducer());
  }
  if (!next_snapshot_.up_since || last_response_at_ - requested_at > kMaxConnectedLatency) {
    next_snapshot_.up_since = last_response_at_;
  }

  for (const auto& [name, info] : infos) {
    const auto cached = next_snapshot_.topics.find(name);
    const bool is_unchanged = cached != next_snapshot_.topics.end() && cached->second && info &&
                              cached->second->partition_count == info->partitions;
    if (info && topic_ids_.emplace(name, info->id).second) {
      const config::TopicSettings& settings = required.at(name).settings;
      WarnOnMismatch(name, "partition count", settings.partitions, info->partitions);
      WarnOnMismatch(name, "replication factor", settings.replication_factor,
                     info->replication_factor);
    }
    if (is_unchanged || stop.stop_requested()) {
      continue;
    }
    auto resolved = ResolveTopic(name, required.at(name), info);
    if (!resolved && Clock::now() - last_response_at_ >= kRequestTimeout &&
        resolved.error().kind == ErrorKind::kUnavailable) {
      return std::unexpected(resolved.error());
    }
    last_response_at_ = Clock::now();
    next_snapshot_.topics.insert_or_assign(name, std::move(resolved));
    PublishSnapshot();
  }
  next_snapshot_.requested_at = requested_at;
  return {};
}

Result<kafka::Producer::AttachedTopic> ProducerManager::ResolveTopic(
    const std::string& name, const RequiredTopic& required, const Result<kafka::TopicInfo>& info) {
  const bool is_missing = !info && info.error().kind == ErrorKind::kNotFound;
  if (!info && !(is_missing && required.should_create)) {
    return std::unexpected(info.error());
  }
  // On the embedded broker, this metadata request creates a missing topic.
  auto attached = next_snapshot_.producer->AttachTopic(name, kRequestTimeout);
  const auto is_absent = [&] { return !attached && attached.error().kind == ErrorKind::kNotFound; };
  if (!is_absent() || !is_missing || !create_topics_) return attached;

  const int partitions = required.settings.partitions.value_or(config::kDefaultPartitions);
  SP_TRY(next_snapshot_.producer->admin(kRequestTimeout)
             .CreateTopic({.name = name,
                           .partitions = partitions,
                           .replication_factor = required.settings.replication_factor}));
  for (int poll_count = 0; poll_count < kMaxCreationPolls && is_absent(); ++poll_count) {
    if (poll_count > 0) std::this_thread::sleep_for(kCreationPollInterval);
    attached = next_snapshot_.producer->AttachTopic(name, kRequestTimeout);
  }
  if (attached)
    telemetry::LogInfo("created topic {} with {} partitions", name, attached->partition_count);
  return attached;
}

Status ProducerManager::CheckProducerFailures() {
  if (Clock::now() - opened_at_ >= kMinHealthyLifetime &&
      !next_snapshot_.producer->GetFatalError()) {
    fatal_error_count_ = 0;
  }
  if (fatal_error_count_ < kMaxFatalErrorCount) return {};
  return MakeError(ErrorKind::kUnavailable, "the Kafka producer fails repeatedly: {}",
                   last_fatal_error_);
}

void ProducerManager::UpdateHealth() {
  const auto failed = std::ranges::find_if(next_snapshot_.topics, [&](const auto& entry) {
    return !entry.second && configured_topics_.contains(entry.first);
  });
  health_.SetHealthy(kKafkaComponent);
  if (failed == next_snapshot_.topics.end()) {
    health_.SetHealthy(kTopicsComponent);
  } else {
    health_.SetDegraded(kTopicsComponent, failed->second.error().message);
  }
}

void ProducerManager::PublishSnapshot() {
  auto copy = std::make_shared<MetadataSnapshot>(next_snapshot_);
  if (is_metadata_only_) copy->topics.clear();
  std::shared_ptr<const MetadataSnapshot> snapshot = std::move(copy);
  {
    const std::scoped_lock lock(mutex_);
    snapshot_.swap(snapshot);
  }
  wakeup_.Notify();
}

}  // namespace sidepost::relay
