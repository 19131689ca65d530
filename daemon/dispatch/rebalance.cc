#include "dispatch/rebalance.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <utility>
#include <vector>

#include "dispatch/rebalance.sql.h"
#include "telemetry/json.h"

namespace sidepost::dispatch {

postgres::Statement BuildRebalanceStatement(std::string_view lease_name,
                                            std::span<const RebalanceRequest> requests) {
  // Indexed by Participation.
  static constexpr auto kParticipationNames =
      std::to_array<std::string_view>({"detached", "attached", "yielding", "borrowing"});
  postgres::Array<std::string_view> handler_names;
  postgres::Array<std::string_view> types_json;
  postgres::Array<std::string_view> participations;
  postgres::Array<std::int64_t> retained_shards;
  postgres::Array<QueuePosition> cursors;
  for (const RebalanceRequest& request : requests) {
    std::vector<std::string> quoted_types;
    for (const std::string& type : request.declared_types) {
      quoted_types.push_back(telemetry::ToJsonString(type));
    }
    handler_names.Add(request.handler_name);
    types_json.Add(fmt::format("[{}]", fmt::join(quoted_types, ",")));
    participations.Add(kParticipationNames.at(std::to_underlying(request.participation)));
    retained_shards.Add(static_cast<std::int64_t>(request.retained_shards));
    cursors.Add(request.cursor);
  }
  return postgres::Statement(sql::kRebalanceShards, lease_name, std::move(handler_names),
                             std::move(types_json), std::move(participations),
                             std::move(retained_shards), std::move(cursors));
}

RebalanceResult DecodeRebalanceResult(postgres::Row row) {
  return {.handler_id = row.Get<int>("handler_id"),
          .generation = row.GetInt("generation"),
          .is_paused = row.GetBool("is_paused"),
          .previous_shards = static_cast<ShardMask>(row.GetInt("previous_shards")),
          .owned_shards = static_cast<ShardMask>(row.GetInt("owned_shards")),
          .target_shards = static_cast<ShardMask>(row.GetInt("target_shards")),
          .newest_position = row.GetInt("newest_position"),
          .next_hold_due_in = row.GetOptional<Duration>("next_hold_due_in")};
}

}  // namespace sidepost::dispatch
