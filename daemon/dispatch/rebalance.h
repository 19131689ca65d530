#pragma once

// The exchange in which a replica releases and acquires shards; see shards.functions.sql.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/time.h"
#include "dispatch/queue_entry.h"
#include "postgres/rows.h"
#include "postgres/statement.h"

namespace sidepost::dispatch {

enum class Participation : std::uint8_t {
  kDetached,   // No application is attached.
  kAttached,   // Takes an even part of the shards.
  kYielding,   // Takes no shard, because its circuit breaker is open and another replica's is
               // closed.
  kBorrowing,  // Is yielding, and takes one shard for a probe.
};

// The state of one handler on this replica.
struct RebalanceRequest {
  std::string_view handler_name;
  std::span<const std::string> declared_types;
  Participation participation = Participation::kDetached;
  ShardMask retained_shards = 0;  // Not released, even if outside the target assignment.
  QueuePosition cursor = 0;
};

struct RebalanceResult {
  int handler_id = 0;  // 0 while the handler is not registered.
  std::int64_t generation = 0;
  bool is_paused = false;
  ShardMask previous_shards = 0;  // Owned before the rebalance; 0 if the lease had been deleted.
  ShardMask owned_shards = 0;
  ShardMask target_shards = 0;
  QueuePosition newest_position = 0;
  std::optional<Duration> next_hold_due_in;
};

// The statement returns one row for each of `requests`, in the same order.
postgres::Statement BuildRebalanceStatement(std::string_view lease_name,
                                            std::span<const RebalanceRequest> requests);
RebalanceResult DecodeRebalanceResult(postgres::Row row);

}  // namespace sidepost::dispatch
