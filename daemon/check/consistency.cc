#include "check/consistency.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "base/text.h"

namespace sidepost::check {
namespace {

// The publishers and consumers of one topic, among the compared services.
struct TopicUsage {
  std::vector<const config::Topology*> publishers;
  std::vector<const config::Topology*> consumers;
  std::set<std::string_view> published_types;
  std::set<std::string_view> handled_types;
  bool handles_all_types = false;
};

class ServiceComparison {
 public:
  explicit ServiceComparison(std::span<const config::Topology> services) {
    for (const config::Topology& service : services) {
      for (const auto& topic : service.GetPublishedTopics())
        usage_by_topic_[topic].publishers.push_back(&service);
      for (const auto& topic : service.GetConsumedTopics())
        usage_by_topic_[topic].consumers.push_back(&service);
      for (const auto& [type, topic] : service.publish)
        usage_by_topic_[topic].published_types.insert(type);
      for (const auto& [name, handler] : service.handlers) {
        for (const std::string& topic : handler.topics) {
          usage_by_topic_[topic].handled_types.insert(handler.types.begin(), handler.types.end());
          usage_by_topic_[topic].handles_all_types |= handler.types.empty();
        }
      }
    }
  }

  std::vector<Finding> CollectFindings() && {
    for (const auto& [topic, usage] : usage_by_topic_) {
      for (const config::Topology* publisher : usage.publishers)
        CheckPublisher(*publisher, topic, usage);
      for (const config::Topology* consumer : usage.consumers) {
        CheckConsumer(*consumer, topic, usage);
        CheckGroup(*consumer, topic, usage);
      }
    }
    return std::move(findings_);
  }

 private:
  using enum Finding::Level;

  void AddFinding(Finding::Level level, const config::Topology& service, const std::string& topic,
                  std::string_view code, std::string message) {
    findings_.push_back({level, service.service, code, std::move(message), topic});
  }

  void CheckPublisher(const config::Topology& service, const std::string& topic,
                      const TopicUsage& usage) {
    const config::Topology& first_publisher = *usage.publishers.front();
    const config::Partitioner own_setting = service.GetTopicSettings(topic).partitioner;
    if (const config::Partitioner other_setting =
            first_publisher.GetTopicSettings(topic).partitioner;
        own_setting != other_setting) {
      AddFinding(
          kError, service, topic, "partitioner_differs",
          fmt::format("partitions {} by {}, and {} by {}, which breaks per-key ordering", topic,
                      GetName(own_setting), first_publisher.service, GetName(other_setting)));
    }
    if (usage.consumers.empty()) {
      AddFinding(kWarning, service, topic, "topic_not_consumed",
                 fmt::format("publishes to {}, which no service consumes", topic));
      return;
    }
    for (const auto& [type, route] : service.publish) {
      if (route != topic || usage.handles_all_types || usage.handled_types.contains(type)) continue;
      AddFinding(kWarning, service, topic, "type_not_handled",
                 fmt::format("publishes {} to {}, but no handler matches that type", type, topic));
    }
  }

  void CheckConsumer(const config::Topology& service, const std::string& topic,
                     const TopicUsage& usage) {
    if (usage.publishers.empty()) {
      AddFinding(kWarning, service, topic, "topic_not_published",
                 fmt::format("consumes {}, to which no service publishes{}", topic,
                             FormatSuggestion(topic, GetPublishedTopics())));
      return;
    }
    const config::Format own_setting = service.GetTopicSettings(topic).format;
    for (const config::Topology* publisher : usage.publishers) {
      const config::Format other_setting = publisher->GetTopicSettings(topic).format;
      if (GetHeaderFamily(own_setting) == GetHeaderFamily(other_setting)) continue;
      AddFinding(kWarning, service, topic, "format_differs",
                 fmt::format("reads {} as {}, but {} writes it as {}", topic, GetName(own_setting),
                             publisher->service, GetName(other_setting)));
    }
    const std::vector published_types(usage.published_types.begin(), usage.published_types.end());
    for (const auto& [name, handler] : service.handlers) {
      if (std::ranges::count(handler.topics, topic) == 0) continue;
      for (const std::string& type : handler.types) {
        if (CanReceiveType(handler, type)) continue;
        AddFinding(kWarning, service, topic, "type_not_published",
                   fmt::format("handler {} handles {}, which no service publishes to {}{}", name,
                               type, topic, FormatSuggestion(type, published_types)));
      }
    }
  }

  void CheckGroup(const config::Topology& service, const std::string& topic,
                  const TopicUsage& usage) {
    for (const config::Topology* other : usage.consumers) {
      if (other == &service) return;
      if (other->kafka.group != service.kafka.group || other->service == service.service) continue;
      AddFinding(kError, service, topic, "group_shared",
                 fmt::format("shares the consumer group {} with {}, so each would consume only "
                             "some partitions of {}",
                             service.kafka.group, other->service, topic));
    }
  }

  // A handler's types apply to all its topics. A topic that none of the compared services publishes
  // to may carry any type.
  [[nodiscard]] bool CanReceiveType(const config::HandlerSettings& handler,
                                    std::string_view type) const {
    return std::ranges::any_of(handler.topics, [&](const std::string& topic) {
      const TopicUsage& usage = usage_by_topic_.at(topic);
      return usage.publishers.empty() || usage.published_types.contains(type);
    });
  }

  [[nodiscard]] std::vector<std::string_view> GetPublishedTopics() const {
    std::vector<std::string_view> topics;
    for (const auto& [topic, usage] : usage_by_topic_) {
      if (!usage.publishers.empty()) topics.emplace_back(topic);
    }
    return topics;
  }

  static config::Format GetHeaderFamily(config::Format format) {
    return format == config::Format::kIronAlpine ? config::Format::kNative : format;
  }

  std::map<std::string, TopicUsage> usage_by_topic_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> FindMistypedTopics(const config::Topology& topology) {
  std::vector<std::string> used_topics = topology.GetPublishedTopics();
  std::ranges::copy(topology.GetConsumedTopics(), std::back_inserter(used_topics));
  std::vector<std::string_view> unlisted_topics;
  for (const std::string& topic : used_topics) {
    if (!topology.topics.contains(topic)) unlisted_topics.emplace_back(topic);
  }
  std::vector<Finding> findings;
  for (const auto& [topic, settings] : topology.topics) {
    const std::string suggestion = FormatSuggestion(topic, unlisted_topics);
    if (suggestion.empty() || std::ranges::count(used_topics, topic) > 0) continue;
    findings.push_back({Finding::Level::kWarning, topology.service, "topic_unused",
                        fmt::format("no route or handler uses the topic {}{}", topic, suggestion),
                        topic});
  }
  return findings;
}

std::vector<Finding> CompareServices(std::span<const config::Topology> services) {
  return ServiceComparison(services).CollectFindings();
}

}  // namespace sidepost::check
