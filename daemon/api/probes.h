#pragma once

#include <string_view>

#include "base/result.h"
#include "config/topology.h"
#include "http/server.h"
#include "telemetry/health.h"

namespace sidepost::api {

// Serves /livez, /readyz, /health and /metrics on `listen.http`, without querying Postgres or
// Kafka. `health` must outlive the server.
Result<http::Server> ServeProbes(const config::Topology& topology, const telemetry::Health& health,
                                 std::string_view version);

}  // namespace sidepost::api
