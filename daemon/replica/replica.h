#pragma once

#include <string>

#include "config/topology.h"
#include "postgres/connection_pool.h"
#include "replica/peer_health.h"
#include "telemetry/health.h"

namespace sidepost::replica {

// State shared by the workers of one process. It outlives them.
struct Replica {
  const config::Topology& topology;
  telemetry::Health& health;
  PeerHealth& peers;
  // Holds the heartbeat's one connection. A worker without its lease borrows it for short queries.
  postgres::ConnectionPool& heartbeat_pool;
  std::string id;  // Generated randomly at each start.
};

}  // namespace sidepost::replica
