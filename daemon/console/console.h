#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/result.h"
#include "config/topology.h"
#include "http/server.h"

namespace sidepost::console {

struct Console {
  http::Server server;
  std::string url;  // Includes the token.
};

// Serves the files of web/ and the API on loopback. A `port` of 0 binds an ephemeral port.
// `services` must outlive the result.
Result<Console> StartConsole(std::span<const config::Topology> services, std::uint16_t port);

}  // namespace sidepost::console
