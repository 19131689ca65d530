#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>

#include "base/result.h"
#include "base/time.h"

namespace sidepost::kafka {

// librdkafka configuration properties, keyed by name.
using Properties = std::map<std::string, std::string>;

// A client with no broker response for this duration should be replaced. A new client reloads the
// certificate files and reconnects through the bootstrap brokers.
inline constexpr Duration kReopenAfterOutage = std::chrono::seconds(15);

// The connection settings for a cluster.
struct ClientSettings {
  std::string brokers;  // Comma-separated.
  std::string client_id;
  // Returns the current values of kafka.properties. Called from any thread, for each new client and
  // while authentication fails, so that a rotated password takes effect.
  std::function<Result<Properties>()> read_properties;
};

}  // namespace sidepost::kafka
