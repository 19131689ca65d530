#include "base/retry_policy.h"

#include <algorithm>

namespace sidepost {

Duration RetryPolicy::ComputeDelay(int failed_attempts, double jitter) const {
  Duration delay = fast_delay;
  if (failed_attempts > fast_retries) {
    delay = backoff;
    for (int doublings = failed_attempts - fast_retries - 1;
         doublings > 0 && delay > Duration(0) && delay < max_delay; --doublings) {
      delay *= 2;
    }
    delay = std::min(delay, max_delay);
  }
  return delay + std::chrono::duration_cast<Duration>(delay * (jitter / 10));
}

}  // namespace sidepost
