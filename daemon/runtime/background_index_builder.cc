#include "runtime/background_index_builder.h"

#include <stop_token>

#include "base/random.h"
#include "base/retry_policy.h"
#include "base/wakeup.h"
#include "migration/index_builder.h"
#include "telemetry/log.h"

namespace sidepost::runtime {

std::jthread StartIndexBuilder(const config::Topology& topology) {
  return std::jthread([&topology](const std::stop_token& stop) {
    constexpr RetryPolicy kRetryPolicy{.backoff = std::chrono::seconds(1),
                                       .max_delay = std::chrono::minutes(5)};
    const Wakeup wakeup;
    const std::stop_callback wake_on_stop(stop, [&] { wakeup.Notify(); });
    for (int failure_count = 0; !stop.stop_requested();) {
      const Result<bool> is_complete =
          migration::BuildPendingIndexes(topology, [&] { return !stop.stop_requested(); });
      if (is_complete.value_or(false) || stop.stop_requested()) return;
      if (!is_complete) {
        ++failure_count;
        telemetry::LogWarning("cannot build an index: {}; retrying", is_complete.error().message);
      }
      wakeup.Wait(kRetryPolicy.ComputeDelay(1 + failure_count, GenerateRandomFraction()));
    }
  });
}

}  // namespace sidepost::runtime
