#pragma once

#include <chrono>
#include <compare>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "postgres/rows.h"
#include "postgres/statement.h"
#include "replica/failover_policy.h"
#include "telemetry/component.h"

namespace sidepost::replica {

// A unit of work that can move between replicas.
struct WorkId {
  telemetry::WorkerId worker;
  std::string scope{};  // A handler's name, or empty for all of the worker's work.

  auto operator<=>(const WorkId&) const = default;
};

// What this replica's workers can do, and what the other replicas report. HeartbeatWorker exchanges
// both with Postgres once a second. Thread-safe; no method blocks on I/O.
//
// A peer is healthy for a unit of work only if it says so, which excludes a replica that is
// stopping, has a stuck worker, or runs release 0.1.0.
class PeerHealth {
 public:
  // A local status that is not set again within this time is omitted from the heartbeat.
  static constexpr Duration kLocalStatusTtl = std::chrono::seconds(5);
  // The maximum age of a peer's heartbeat when it is read, and of that read.
  static constexpr Duration kPeerStatusTtl = std::chrono::seconds(3);

  // `failed_dependency` is unset if this replica can do the work.
  void SetLocalStatus(const WorkId& work, std::optional<telemetry::Dependency> failed_dependency,
                      Instant now);
  void RemoveLocalStatus(const WorkId& work);

  // Omits every local status from later heartbeats.
  void MarkStopping();

  [[nodiscard]] PeerAvailability GetAvailability(const WorkId& work, Instant now) const;

  // Returns replica ids; none if the availability is kUnknown.
  [[nodiscard]] std::vector<std::string> ListHealthyPeers(const WorkId& work, Instant now) const;

  // For HeartbeatWorker. The statement stores the local statuses and reads those of the peers.
  [[nodiscard]] postgres::Statement BuildExchangeStatement(std::string_view replica_id,
                                                           Instant now) const;
  void ApplyExchangeResult(const postgres::Rows& rows, Instant now);

 private:
  struct LocalStatus {
    std::optional<telemetry::Dependency> failed_dependency;
    Instant expires_at;
  };

  mutable std::mutex mutex_;
  bool is_stopping_ = false;
  std::map<WorkId, LocalStatus> local_statuses_;
  std::map<WorkId, std::vector<std::string>> healthy_peers_;
  Instant peers_expire_at_;
};

}  // namespace sidepost::replica
