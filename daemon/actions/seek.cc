#include "actions/seek.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "actions/audit.h"
#include "actions/seek.sql.h"
#include "base/text.h"
#include "config/kafka_client.h"
#include "kafka/admin.h"

#include "operations/format.h"
#include "operations/proto_fields.h"

namespace sidepost::actions {
namespace {

struct SeekTargets {
  std::string cluster_id;
  std::string topic_id;
  std::vector<std::int32_t> partitions{};
  std::vector<std::int64_t> offsets{};
};

Status CheckTopicIsConsumed(operations::Session& session, const std::string& topic) {
  const postgres::Rows rows = SP_TRY(session.Query(sql::kListConsumedTopics));
  const auto topics = rows.front().GetVector<std::string_view>("topics");
  if (std::ranges::find(topics, topic) != topics.end()) return {};
  return MakeError(ErrorKind::kNotFound, "no handler consumes the topic {}{}",
                   ToPrintable(topic, 250), FormatSuggestion(topic, topics));
}

Result<SeekTargets> ResolveSeekTargets(const config::Topology& topology,
                                       const v1::SeekRequest& request) {
  const std::string& topic = request.topic();
  const auto admin = SP_TRY(
      kafka::Admin::Open(config::BuildKafkaClientSettings(topology), std::chrono::seconds(10)));
  const kafka::TopicInfo topic_info = SP_TRY(SP_TRY(admin.DescribeTopics({&topic, 1})).at(topic));
  if (request.partition() < 0 || request.partition() >= topic_info.partitions) {
    return MakeError(ErrorKind::kInvalid,
                     "partition {} does not exist; topic {} has the partitions 0 to {}",
                     request.partition(), topic, topic_info.partitions - 1);
  }
  const kafka::Offsets start_offsets =
      SP_TRY(admin.ListEarliestOffsets(topic, topic_info.partitions));
  const kafka::Offsets end_offsets = SP_TRY(admin.ListLatestOffsets(topic, topic_info.partitions));
  kafka::Offsets target_offsets = request.has_start() ? start_offsets : end_offsets;
  if (request.has_offset()) std::ranges::fill(target_offsets, request.offset());
  if (request.has_time()) {
    // In a ListOffsets request, negative timestamps are sentinels such as earliest and latest.
    const Timestamp time = std::max(operations::ToTimestamp(request.time()), Timestamp());
    target_offsets = SP_TRY(admin.ListOffsetsAtTime(topic, topic_info.partitions, time));
  }

  SeekTargets targets{.cluster_id = SP_TRY(admin.GetClusterId()), .topic_id = topic_info.id};
  for (std::size_t i = 0; i < target_offsets.size(); ++i) {
    const auto partition = static_cast<std::int32_t>(i);
    if (request.has_partition() && partition != request.partition()) continue;
    if (request.has_offset() &&
        (target_offsets[i] < start_offsets[i] || target_offsets[i] > end_offsets[i])) {
      return MakeError(ErrorKind::kInvalid,
                       "offset {} is outside partition {}, which spans {} to {}", target_offsets[i],
                       partition, start_offsets[i], end_offsets[i]);
    }
    targets.partitions.push_back(partition);
    targets.offsets.push_back(target_offsets[i]);
  }
  return targets;
}

std::string FormatOffsetChange(std::int32_t partition, std::optional<std::int64_t> old_offset,
                               std::int64_t new_offset) {
  if (!old_offset) return fmt::format("partition {}: starts at {}", partition, new_offset);
  return fmt::format("partition {}: {} -> {} ({} {})", partition, *old_offset, new_offset,
                     new_offset > *old_offset ? "skips" : "reads again",
                     operations::FormatCount(std::abs(new_offset - *old_offset), "record"));
}

}  // namespace

Result<v1::ChangeResponse> SeekTopic(operations::Session& session, const v1::SeekRequest& request) {
  const std::string& topic = request.topic();
  if (topic.empty() ||
      !(request.has_time() || request.has_offset() || request.start() || request.end())) {
    return MakeError(ErrorKind::kInvalid,
                     "seek needs a topic, and a time, an offset, start or end");
  }
  SP_TRY(operations::ValidateTimestamp("time", request.time()));
  SP_TRY(session.RunTransaction([&] { return CheckTopicIsConsumed(session, topic); }));
  const SeekTargets targets = SP_TRY(ResolveSeekTargets(session.topology(), request));
  return RunAuditedChange(
      session, "seek", request, request.intent(), [&](auto& response) -> Status {
        if (!response.dry_run()) SP_TRY(LockQueue(session));
        for (std::size_t i = 0; i < targets.partitions.size(); ++i) {
          const postgres::Rows stored =
              SP_TRY(session.Query(sql::kGetStoredOffset, targets.cluster_id, topic,
                                   targets.topic_id, targets.partitions[i]));
          const auto old_offset = stored.front().GetOptional<std::int64_t>("next_offset");
          if (old_offset == targets.offsets[i]) continue;
          AddAffected(response, 1);
          response.add_details(
              FormatOffsetChange(targets.partitions[i], old_offset, targets.offsets[i]));
        }
        if (!response.dry_run()) {
          SP_TRY(session.Query(sql::kSeekOffsets, targets.cluster_id, topic, targets.topic_id,
                               targets.partitions, targets.offsets));
        }
        SetSummary(response, "move", "moved",
                   fmt::format("{} of topic {}",
                               operations::FormatCount(response.affected(), "partition"), topic));
        return {};
      });
}

}  // namespace sidepost::actions
