#include "telemetry/log_rate_limiter.h"

#include <utility>

namespace sidepost::telemetry {

std::optional<std::uint64_t> LogRateLimiter::AdmitMessage(std::string_view format,
                                                          std::string_view message, Instant now) {
  Window& window = windows_[format];
  if (now >= window.end) {
    window.end = now + kWindow;
    window.messages.clear();
  }
  if (window.messages.size() == kMaxMessagesPerWindow || window.messages.contains(message)) {
    ++window.suppressed_count;
    return std::nullopt;
  }
  window.messages.emplace(message);
  return std::exchange(window.suppressed_count, 0);
}

}  // namespace sidepost::telemetry
