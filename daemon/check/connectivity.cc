#include "check/connectivity.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "check/connectivity.sql.h"
#include "config/kafka_client.h"
#include "intake/start_offset.h"
#include "kafka/admin.h"
#include "migration/connection_options.h"
#include "migration/upgrade_state.h"

namespace sidepost::check {
namespace {

class ConnectivityCheck {
 public:
  explicit ConnectivityCheck(const config::Topology& topology)
      : topology_(topology),
        published_topics_(topology.GetPublishedTopics()),
        consumed_topics_(topology.GetConsumedTopics()) {}

  std::vector<Finding> CollectFindings() && {
    AddFindingIfError("postgres", "", CheckPostgres());
    AddFindingIfError("kafka", "", CheckKafka());
    return std::move(findings_);
  }

 private:
  using enum Finding::Level;
  static constexpr Duration kKafkaTimeout = std::chrono::seconds(5);

  Finding& AddFinding(Finding::Level level, std::string_view code, const std::string& topic,
                      std::string message) {
    return findings_.emplace_back(
        Finding{level, topology_.service, code, std::move(message), topic});
  }

  void AddFindingIfError(std::string_view code, const std::string& topic, const Status& status) {
    if (status) return;
    const std::string subject = topic.empty() ? std::string(code) : "topic " + topic;
    AddFinding(kError, code, topic, fmt::format("{}: {}", subject, status.error().message))
        .error_kind = status.error().kind;
  }

  Status CheckPostgres() {
    postgres::Connection database(migration::BuildConnectionOptions(topology_, "check"));
    const postgres::Rows rows = SP_TRY(database.Query(sql::kDescribeServer));
    const postgres::Row server = rows.front();
    const std::string_view role = server.GetText("role_name");
    const std::string& schema = topology_.postgres.schema;
    const auto state = SP_TRY(migration::ReadUpgradeState(database, topology_));
    const bool will_migrate = topology_.postgres.migrate && state.needs_migration;
    if (!will_migrate) SP_TRY(migration::CheckSchema(database, topology_));
    std::string_view schema_state =
        state.version == 0 ? "will be created at start" : "will be upgraded at start";
    if (!will_migrate) schema_state = "is up to date";
    if (state.version > 0) {
      const postgres::Rows offsets = SP_TRY(database.Query(sql::kListTopicsWithOffsets));
      topics_with_offsets_ = offsets.front().GetVector<std::string>("topics");
    }
    if (will_migrate && !server.GetBool("can_create")) {
      return MakeError(ErrorKind::kDenied,
                       "role {} lacks the privilege to create schema {}; grant it CREATE, or run "
                       "`sidepost migrate` as a role that has it",
                       role, schema);
    }
    AddFinding(kOk, "postgres", "",
               fmt::format("postgres: version {}, database {}, role {}{}; schema {} {}",
                           server.GetText("server_version"), server.GetText("database_name"), role,
                           database.pooled() ? ", through a pooler" : "", schema, schema_state));
    return {};
  }

  Status CheckKafka() {
    const auto admin =
        SP_TRY(kafka::Admin::Open(config::BuildKafkaClientSettings(topology_), kKafkaTimeout));
    const std::string cluster_id = SP_TRY(admin.GetClusterId());
    AddFinding(kOk, "kafka", "",
               fmt::format("kafka: cluster {} at {}", cluster_id, topology_.kafka.brokers));

    std::set<std::string> names(published_topics_.begin(), published_topics_.end());
    names.insert(consumed_topics_.begin(), consumed_topics_.end());
    for (const auto& [name, settings] : topology_.topics) names.insert(name);
    if (names.empty()) return {};
    const auto topics = SP_TRY(admin.DescribeTopics(std::vector(names.begin(), names.end())));
    for (const auto& [name, info] : topics) {
      AddFindingIfError("topic", name, CheckTopic(admin, name, info));
    }
    return {};
  }

  Status CheckTopic(const kafka::Admin& admin, const std::string& topic,
                    const Result<kafka::TopicInfo>& description) {
    if (!description && description.error().kind == ErrorKind::kNotFound) {
      return CheckMissingTopic(topic);
    }
    const kafka::TopicInfo info = SP_TRY(description);
    const config::TopicSettings expected = topology_.GetTopicSettings(topic);
    WarnIfDiffers(topic, "partitions", info.partitions, expected.partitions);
    WarnIfDiffers(topic, "replication_factor", info.replication_factor,
                  expected.replication_factor);

    std::string message = fmt::format("topic {}: {} partitions", topic, info.partitions);
    std::optional<std::int64_t> record_count;
    if (std::ranges::binary_search(topics_with_offsets_, topic)) {
      message += "; consumption resumes from the offsets in Postgres";
    } else if (std::ranges::binary_search(consumed_topics_, topic)) {
      record_count = SP_TRY(CountFirstStartRecords(admin, topic, info));
      message += fmt::format("; a first start would consume {} records", *record_count);
    }
    AddFinding(kOk, "topic", topic, message).first_start_record_count = record_count;
    return {};
  }

  Status CheckMissingTopic(const std::string& topic) {
    const bool is_published = std::ranges::binary_search(published_topics_, topic);
    const std::optional<int> partitions = topology_.GetTopicSettings(topic).partitions;
    if (topology_.kafka.create_topics && (is_published || partitions)) {
      AddFinding(kOk, "topic", topic,
                 fmt::format("topic {}: will be created with {} partitions", topic,
                             partitions.value_or(config::kDefaultPartitions)));
    } else if (is_published) {
      return MakeError(ErrorKind::kNotFound,
                       "does not exist, so its events would wait; create it, or set "
                       "kafka.create_topics: true");
    } else {
      AddFinding(
          kWarning, "topic_missing", topic,
          fmt::format("topic {}: does not exist yet; it is consumed once its publisher creates it",
                      topic));
    }
    return {};
  }

  void WarnIfDiffers(const std::string& topic, std::string_view key, int actual,
                     std::optional<int> expected) {
    if (expected.value_or(actual) == actual) return;
    AddFinding(kWarning, "topic_differs", topic,
               fmt::format("topic {}: {} is {} on the broker and {} in the file; Sidepost does not "
                           "alter an existing topic",
                           topic, key, actual, *expected));
  }

  // Counts from the consumer group's committed offsets, or from `start_from` where there is none.
  Result<std::int64_t> CountFirstStartRecords(const kafka::Admin& admin, const std::string& topic,
                                              const kafka::TopicInfo& info) const {
    const int partitions = info.partitions;
    const auto committed =
        SP_TRY(admin.ListCommittedOffsets(topology_.kafka.group, topic, partitions));
    const kafka::Offsets low_watermarks = SP_TRY(admin.ListEarliestOffsets(topic, partitions));
    const kafka::Offsets high_watermarks = SP_TRY(admin.ListLatestOffsets(topic, partitions));
    const bool starts_at_latest = topology_.kafka.start_from == config::StartFrom::kLatest;
    std::int64_t record_count = 0;
    for (std::size_t i = 0; i < high_watermarks.size(); ++i) {
      const std::int64_t start =
          intake::GetStartOffsetFromCommit(committed[i], info.id, /*is_recreated=*/false)
              .value_or(starts_at_latest ? high_watermarks[i] : low_watermarks[i]);
      // Like the consumer, resets an out-of-range offset to the low watermark.
      const bool is_in_range = start >= low_watermarks[i] && start <= high_watermarks[i];
      record_count += high_watermarks[i] - (is_in_range ? start : low_watermarks[i]);
    }
    return record_count;
  }

  const config::Topology& topology_;
  std::vector<std::string> published_topics_;
  std::vector<std::string> consumed_topics_;
  std::vector<std::string> topics_with_offsets_;  // Sorted.
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> CheckConnectivity(const config::Topology& topology) {
  return ConnectivityCheck(topology).CollectFindings();
}

}  // namespace sidepost::check
