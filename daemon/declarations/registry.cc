#include "declarations/registry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <array>
#include <set>
#include <vector>

#include "base/text.h"
#include "base/version.h"
#include "declarations/registry.sql.h"
#include "migration/function_installer.h"
#include "migration/upgrade_state.h"
#include "postgres/sql_text.h"
#include "telemetry/json.h"

namespace sidepost::declarations {
namespace {

using telemetry::ToJsonString;

// Sorted, so that reordering a list in the topology file does not change the declaration.
std::string FormatJsonSet(const std::vector<std::string>& names) {
  std::set<std::string> quoted;
  for (const std::string& name : names) quoted.insert(ToJsonString(name));
  return fmt::format("[{}]", fmt::join(quoted, ","));
}

std::string FormatJsonNumber(std::optional<int> number) {
  return number ? std::to_string(*number) : "null";
}

// The default is omitted, so that the topic's declaration equals that of release 0.1.0.
std::string FormatIdConflictPolicyMember(config::IdConflictPolicy policy) {
  if (policy == config::IdConflictPolicy::kDeadLetter) return "";
  return fmt::format(R"(,"id_conflict_policy":"{}")", GetName(policy));
}

std::string BuildDeclarationsJson(const config::Topology& topology) {
  std::vector<std::string> items;
  const auto add_item = [&](std::string_view kind, const std::string& name,
                            const std::string& members) {
    items.push_back(
        fmt::format(R"({{"kind":"{}","name":{},{}}})", kind, ToJsonString(name), members));
  };
  std::set<std::string> topics;
  for (const auto& [type, topic] : topology.publish) {
    add_item("route", type, "\"topic\":" + ToJsonString(topic));
    topics.insert(topic);
  }
  for (const auto& [name, handler] : topology.handlers) {
    add_item("handler", name,
             fmt::format(R"("topics":{},"types":{},"ordered":{})", FormatJsonSet(handler.topics),
                         FormatJsonSet(handler.types), handler.ordering == config::Ordering::kKey));
    topics.insert(handler.topics.begin(), handler.topics.end());
  }
  for (const auto& [name, settings] : topology.topics) topics.insert(name);
  for (const std::string& name : topics) {
    const config::TopicSettings topic = topology.GetTopicSettings(name);
    add_item(
        "topic", name,
        fmt::format(R"("partitions":{},"replication_factor":{},"format":"{}","partitioner":"{}",)"
                    R"("id_header":{},"type_header":{})",
                    FormatJsonNumber(topic.partitions), FormatJsonNumber(topic.replication_factor),
                    GetName(topic.format), GetName(topic.partitioner),
                    ToJsonString(topic.id_header), ToJsonString(topic.type_header)) +
            FormatIdConflictPolicyMember(topic.id_conflict_policy));
  }
  return fmt::format("[{}]", fmt::join(items, ","));
}

std::string GetHostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return ToPrintable(name.data());
}

Result<config::TopicSettings> DecodeTopicSettings(const postgres::Row& row) {
  const auto format = config::ParseFormat(row.GetText("format"));
  const auto partitioner = config::ParsePartitioner(row.GetText("partitioner"));
  if (!format || !partitioner) {
    const std::string_view setting = format ? "partitioner" : "format";
    return MakeError(ErrorKind::kConflict,
                     "topic {} is registered with {}: {}, which release {} does not support",
                     ToPrintable(row.GetText("name")), setting, ToPrintable(row.GetText(setting)),
                     kVersion);
  }
  return config::TopicSettings{
      .partitions = row.GetOptional<int>("partitions"),
      .replication_factor = row.GetOptional<int>("replication_factor"),
      .format = *format,
      .partitioner = *partitioner,
      .id_header = row.Get<std::string>("id_header"),
      .type_header = row.Get<std::string>("type_header"),
      .id_conflict_policy = config::ParseIdConflictPolicy(row.GetText("id_conflict_policy"))
                                .value_or(config::IdConflictPolicy::kDeadLetter)};
}

}  // namespace

Status ReplicaRegistration::Register(postgres::Connection& database) const {
  const config::Topology& topology = replica_.topology;
  SP_TRY(migration::CheckSchema(database, topology));
  SP_TRY(database.Query(sql::kRegisterTopology, topology.service, BuildDeclarationsJson(topology),
                        replica_.id, GetHostName(), kVersion, migration::GetRevision()));
  return {};
}

Status ReplicaRegistration::Unregister(postgres::Connection& database) const {
  SP_TRY(database.Query(sql::kUnregisterReplica, replica_.id));
  return {};
}

postgres::Statement ReplicaRegistration::BuildReconcileStatement() const {
  return postgres::Statement(sql::kReconcileDeclarations, replica_.id);
}

std::string BuildRegistrationSql(const config::Topology& topology) {
  return fmt::format(sql::kRegisterTopologyInScript, postgres::QuoteLiteral(topology.service),
                     postgres::QuoteLiteral(BuildDeclarationsJson(topology)));
}

Result<RegisteredTopics> ReadRegisteredTopics(postgres::Connection& database) {
  const postgres::Rows rows = SP_TRY(database.Query(sql::kReadTopics));
  RegisteredTopics topics;
  for (const postgres::Row& row : rows)
    topics.emplace(row.GetText("name"), DecodeTopicSettings(row));
  return topics;
}

Result<bool> IsTopicSupportedByAny(postgres::Connection& database, std::string_view topic,
                                   const std::vector<std::string>& replica_ids) {
  return !SP_TRY(database.Query(sql::kFindReplicaDeclaringTopic, topic, replica_ids)).empty();
}

}  // namespace sidepost::declarations
