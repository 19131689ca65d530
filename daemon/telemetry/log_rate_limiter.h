#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/time.h"

namespace sidepost::telemetry {

// Limits the log volume during an outage. In each kWindow, a format string may produce at most
// kMaxMessagesPerWindow distinct messages, and duplicates are suppressed. Not thread-safe.
class LogRateLimiter {
 public:
  static constexpr Duration kWindow = std::chrono::seconds(30);
  static constexpr std::size_t kMaxMessagesPerWindow = 20;

  // Returns std::nullopt if `message` must be suppressed. Otherwise returns the number of messages
  // with this `format` that were suppressed since the last admitted one.
  std::optional<std::uint64_t> AdmitMessage(std::string_view format, std::string_view message,
                                            Instant now);

 private:
  struct Window {
    Instant end;
    std::set<std::string, std::less<>> messages;
    std::uint64_t suppressed_count = 0;
  };
  std::map<std::string_view, Window> windows_;  // Keyed by format string, a literal.
};

}  // namespace sidepost::telemetry
