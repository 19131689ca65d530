#include "intake/metrics.h"

#include <cstddef>

#include "dead_letters/reasons.h"
#include "telemetry/log.h"

namespace sidepost::intake {
namespace {

// Bounds warned_types_, because other services can send any number of types.
constexpr std::size_t kMaxWarnedTypes = 1000;

}  // namespace

Metrics::Metrics(const config::Topology& topology) {
  for (const auto& [name, handler] : topology.handlers) {
    for (const std::string& topic : handler.topics) {
      lag_topics_.insert(topic);
      for (const auto* family : {&received_, &duplicate_, &skipped_, &passed_over_}) {
        family->GetSeries({topic}).Add(0);
      }
      for (const auto reason : {dead_letters::kDeserializationError, dead_letters::kTypeUnresolved,
                                dead_letters::kTypeMismatch, dead_letters::kIdConflict}) {
        dead_letters::CountDeadLetters(topic, name, reason, 0);
      }
    }
  }
  SetLag({});
}

void Metrics::CountStoredBatch(std::span<const inbox::RoutingGroup> groups,
                               Duration write_duration) {
  write_time_.Observe(write_duration);
  for (const inbox::RoutingGroup& group : groups) {
    if (group.stored_count < group.message_count) {
      duplicate_.GetSeries({group.topic}).Add(group.message_count - group.stored_count);
    }
    if (group.stored_count == 0) continue;
    received_.GetSeries({group.topic}).Add(group.stored_count);
    if (group.is_skipped) {
      skipped_.GetSeries({group.topic}).Add(group.stored_count);
      LogSkippedType(group);
    }
    for (const std::string& handler : group.dead_letter_handlers) {
      dead_letters::CountDeadLetters(group.topic, handler, group.dead_letter_reason,
                                     group.stored_count);
      telemetry::LogWarning(
          "intake: {} messages from topic {} became dead letters of handler {}: {}",
          group.stored_count, group.topic, handler, group.dead_letter_reason);
    }
  }
}

void Metrics::CountPassedOver(const config::NameMap<std::uint64_t>& count_by_topic) const {
  for (const auto& [topic, count] : count_by_topic) passed_over_.GetSeries({topic}).Add(count);
}

void Metrics::SetLag(const config::NameMap<std::int64_t>& lag_by_topic) {
  for (const auto& [topic, lag] : lag_by_topic) lag_topics_.insert(topic);
  for (const std::string& topic : lag_topics_) {
    const auto entry = lag_by_topic.find(topic);
    lag_.GetSeries({topic}).Set(entry == lag_by_topic.end() ? 0
                                                            : static_cast<double>(entry->second));
  }
}

void Metrics::LogSkippedType(const inbox::RoutingGroup& group) {
  if (warned_types_.size() >= kMaxWarnedTypes) return;
  if (!warned_types_.emplace(group.topic, group.type).second) return;
  telemetry::LogWarning(
      "intake: no handler takes type {} of topic {}; such messages are stored as skipped, and "
      "`sidepost replay --retained` can deliver them later",
      group.type, group.topic);
}

}  // namespace sidepost::intake
