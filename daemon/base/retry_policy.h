#pragma once

#include <optional>

#include "base/time.h"

namespace sidepost {

struct RetryPolicy {
  std::optional<int> max_attempts;  // Unset: unlimited.
  int fast_retries = 0;
  Duration fast_delay{};
  Duration backoff{};
  Duration max_delay{};

  [[nodiscard]] bool IsExhausted(int failed_attempts) const {
    return max_attempts && failed_attempts >= *max_attempts;
  }

  // Returns the delay before the next attempt, after `failed_attempts` (>= 1) failures. `jitter`,
  // in [0, 1], adds up to 10% to it.
  [[nodiscard]] Duration ComputeDelay(int failed_attempts, double jitter) const;

  bool operator==(const RetryPolicy&) const = default;
};

}  // namespace sidepost
