#include "config/topology.h"

#include <array>
#include <set>
#include <utility>

#include "config/choice.h"

namespace sidepost::config {
namespace {

// Each is indexed by its enum.
constexpr auto kFormatNames =
    std::to_array<std::string_view>({"native", "cloudevents", "debezium", "cap", "ironalpine"});
constexpr auto kPartitionerNames = std::to_array<std::string_view>({"murmur2", "crc32", "fnv1a"});
constexpr auto kIdConflictPolicyNames = std::to_array<std::string_view>({"dead_letter", "drop"});
constexpr auto kOrderingNames = std::to_array<std::string_view>({"key", "none"});
constexpr auto kStartFromNames = std::to_array<std::string_view>({"earliest", "latest"});

}  // namespace

std::string_view GetName(Format format) { return kFormatNames.at(std::to_underlying(format)); }

std::string_view GetName(Partitioner partitioner) {
  return kPartitionerNames.at(std::to_underlying(partitioner));
}

std::string_view GetName(IdConflictPolicy policy) {
  return kIdConflictPolicyNames.at(std::to_underlying(policy));
}

std::string_view GetName(Ordering ordering) {
  return kOrderingNames.at(std::to_underlying(ordering));
}

std::string_view GetName(StartFrom start_from) {
  return kStartFromNames.at(std::to_underlying(start_from));
}

Result<Format> ParseFormat(std::string_view name) {
  return ParseChoice<Format>(name, kFormatNames);
}

Result<Partitioner> ParsePartitioner(std::string_view name) {
  return ParseChoice<Partitioner>(name, kPartitionerNames);
}

Result<IdConflictPolicy> ParseIdConflictPolicy(std::string_view name) {
  return ParseChoice<IdConflictPolicy>(name, kIdConflictPolicyNames);
}

Result<Ordering> ParseOrdering(std::string_view name) {
  return ParseChoice<Ordering>(name, kOrderingNames);
}

Result<StartFrom> ParseStartFrom(std::string_view name) {
  return ParseChoice<StartFrom>(name, kStartFromNames);
}

Result<std::map<std::string, std::string>> KafkaSettings::ReadProperties() const {
  std::map<std::string, std::string> values;
  for (const auto& [name, setting] : properties) {
    auto value = setting.Read();
    if (!value) {
      return MakeError(value.error().kind, "kafka.properties.{}: {}", name, value.error().message);
    }
    values.emplace(name, *std::move(value));
  }
  return values;
}

TopicSettings Topology::GetTopicSettings(std::string_view name) const {
  const auto found = topics.find(name);
  return found == topics.end() ? TopicSettings{} : found->second;
}

std::vector<std::string> Topology::GetPublishedTopics() const {
  std::set<std::string> names;
  for (const auto& [type, topic] : publish) names.insert(topic);
  return {names.begin(), names.end()};
}

std::vector<std::string> Topology::GetConsumedTopics() const {
  std::set<std::string> names;
  for (const auto& [name, handler] : handlers) {
    names.insert(handler.topics.begin(), handler.topics.end());
  }
  return {names.begin(), names.end()};
}

}  // namespace sidepost::config
