#include "intake/subscription.h"

#include <fmt/core.h>

#include <chrono>
#include <utility>

#include "base/check.h"

namespace sidepost::intake {
namespace {

using telemetry::HealthStatus;

constexpr Duration kMetadataRefreshInterval = std::chrono::seconds(2);
constexpr Duration kMissingTopicRefreshInterval = std::chrono::milliseconds(300);

}  // namespace

bool Subscription::SetTopics(const DatabaseState& state, Instant now) {
  std::vector<std::string> names;
  std::string cause;
  bool must_close = false;
  for (const std::string& name : state.handler_topics) {
    const auto error = state.settings_errors.find(name);
    if (error == state.settings_errors.end()) {
      names.push_back(name);
      continue;
    }
    // Its records cannot be parsed, so the consumer must not stay open until the next refresh.
    must_close = must_close || topics_.contains(name);
    if (!cause.empty()) cause += "; ";
    cause += fmt::format("this replica does not consume topic {}: {}", name, error->second.message);
  }
  ReportTopicsHealth(cause);
  if (names != topic_names_) {
    topic_names_ = std::move(names);
    next_refresh_ = now;
  }
  return must_close && CloseConsumer();
}

bool Subscription::SetYielding(bool is_yielding, Instant now) {
  if (std::exchange(is_yielding_, is_yielding) && !is_yielding) next_refresh_ = now;
  return is_yielding && CloseConsumer();
}

void Subscription::RequireMetadataForRecords(Instant now) {
  if (now >= metadata_valid_until_) next_refresh_ = now;
}

void Subscription::RefreshIfDue(Instant now) {
  if (now < next_refresh_) return;
  refresh_started_at_ = now;
  if (!last_response_at_) last_response_at_ = now;
  commands_.emplace_back(command::DescribeTopics{topic_names_});
}

bool Subscription::OnTopicsDescribed(const Result<kafka::TopicInfos>& infos,
                                     bool is_consumer_broken, Instant now) {
  if (!infos) return FailRefresh(infos.error(), now);
  TopicMetadataMap topics = SelectUsableTopics(*infos);
  if (is_yielding_) topics.clear();
  if (topics == topics_ && !(has_consumer() && (has_stale_metadata_ || is_consumer_broken))) {
    CompleteRefresh(now);
    return false;
  }
  const bool has_closed = CloseConsumer();
  if (topics.empty()) {
    CompleteRefresh(now);
  } else {
    opening_topics_ = topics;
    commands_.emplace_back(command::OpenConsumer{std::move(topics)});
  }
  return has_closed;
}

TopicMetadataMap Subscription::SelectUsableTopics(const kafka::TopicInfos& infos) {
  TopicMetadataMap topics;
  topic_error_.clear();
  for (const auto& [name, info] : infos) {
    if (info) {
      topics[name] = {.id = info->id, .partition_count = info->partitions};
      continue;
    }
    if (topic_error_.empty()) topic_error_ = info.error().message;
    if (info.error().kind == ErrorKind::kNotFound) missing_topics_.insert(name);
    if (info.error().kind == ErrorKind::kUnavailable && topics_.contains(name)) {
      topics[name] = topics_.at(name);
    }
  }
  return topics;
}

void Subscription::OnConsumerOpened(const Result<std::string>& cluster_id, Instant now) {
  SP_CHECK(!has_consumer() && !opening_topics_.empty());
  TopicMetadataMap topics = std::exchange(opening_topics_, {});
  if (!cluster_id) {
    FailRefresh(cluster_id.error(), now);
    return;
  }
  cluster_id_ = *cluster_id;
  topics_ = std::move(topics);
  CompleteRefresh(now);
}

bool Subscription::CloseConsumer() {
  if (!has_consumer()) return false;
  topics_.clear();
  consumer_error_.clear();
  has_stale_metadata_ = false;
  commands_.emplace_back(command::CloseConsumer{});
  return true;
}

void Subscription::CompleteRefresh(Instant now) {
  ScheduleRefresh(now);
  last_response_at_ = refresh_started_at_;
  metadata_valid_until_ = refresh_started_at_ + kafka::Consumer::kFetchErrorBackoff;
  const std::string& cause = topic_error_.empty() ? consumer_error_ : topic_error_;
  ReportKafkaHealth(cause.empty() ? HealthStatus::kHealthy : HealthStatus::kDegraded, cause);
}

// Returns true if it closed the consumer.
bool Subscription::FailRefresh(const Error& error, Instant now) {
  ScheduleRefresh(now);
  // Fetches succeed while one broker of several hangs, so records are stored without fresh
  // metadata. If a topic is recreated meanwhile, it is read from its start after the next
  // successful refresh.
  metadata_valid_until_ = next_refresh_;
  ReportKafkaHealth(HealthStatus::kUnhealthy, error.message);
  const Instant last_response_at = last_response_at_.value_or(refresh_started_at_);
  if (refresh_started_at_ - last_response_at <= kafka::kReopenAfterOutage) return false;
  const bool has_closed = CloseConsumer();
  last_response_at_.reset();
  commands_.emplace_back(command::CloseAdminClient{});
  return has_closed;
}

void Subscription::ScheduleRefresh(Instant now) {
  next_refresh_ =
      now + (topic_error_.empty() ? kMetadataRefreshInterval : kMissingTopicRefreshInterval);
}

void Subscription::RecordError(const Error& error) {
  if (error.kind == ErrorKind::kNotFound) has_stale_metadata_ = true;
  if (std::exchange(consumer_error_, error.message) != error.message) {
    commands_.emplace_back(command::WriteLog{.is_warning = true, .message = error.message});
  }
}

void Subscription::ReportKafkaHealth(HealthStatus status, const std::string& cause) {
  const bool is_repeated = std::exchange(reported_kafka_cause_, cause) == cause;
  if (status != HealthStatus::kHealthy) {
    if (is_repeated) return;
    if (cause != consumer_error_) {  // RecordError() has logged that one.
      commands_.emplace_back(command::WriteLog{.is_warning = true, .message = cause});
    }
  }
  commands_.emplace_back(command::ReportHealth{telemetry::Dependency::kKafka, status, cause});
}

void Subscription::ReportTopicsHealth(const std::string& cause) {
  if (std::exchange(reported_topics_cause_, cause) == cause) return;
  if (!cause.empty()) {
    commands_.emplace_back(command::WriteLog{.is_warning = true, .message = cause});
  }
  const HealthStatus status = cause.empty() ? HealthStatus::kHealthy : HealthStatus::kDegraded;
  commands_.emplace_back(command::ReportHealth{telemetry::Dependency::kTopics, status, cause});
}

}  // namespace sidepost::intake
