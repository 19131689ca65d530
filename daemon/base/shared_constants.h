#pragma once

// Constants that both C++ and SQL use. The build replaces `@kName@` in any .sql file with the SQL
// literal for the constant kName; embed.cmake parses the three forms of declaration used here.
//
// Replicas of the previous release share the lock classes, lease names and shard count, so those
// values cannot change.

#include <chrono>
#include <cstdint>
#include <string_view>

namespace sidepost {

// First key of every two-key advisory lock. The second is the OID of the table that the lock
// protects, or 0 for the migration lock.
inline constexpr std::int64_t kAdvisoryLockClass = 1397773140;

// High 32 bits of the shared advisory lock that sidepost.ack takes. The low 32 bits are the
// transaction's start time, in Unix seconds.
inline constexpr std::int64_t kAckLockClass = 1397773141;

// A message's shard is `order_key & kShardIndexMask`.
inline constexpr int kShardCount = 64;
inline constexpr int kShardIndexMask = 63;
static_assert(kShardIndexMask == kShardCount - 1);

inline constexpr std::string_view kRelayLeaseName = "relay";
inline constexpr std::string_view kDispatchLeasePrefix = "dispatch:";  // Then the replica id.

// A replica is live until this long after its last heartbeat.
inline constexpr std::chrono::seconds kReplicaTimeout{10};

}  // namespace sidepost
