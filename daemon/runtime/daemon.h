#pragma once

#include "base/result.h"
#include "config/topology.h"

namespace sidepost::runtime {

// Runs a sidecar until SIGTERM or SIGINT, then drains it within the shutdown timeout. It retries
// while Postgres is unavailable, and fails if the login is denied. Call it before any other thread
// is started, or with both signals blocked.
Status RunDaemon(const config::Topology& topology);

}  // namespace sidepost::runtime
