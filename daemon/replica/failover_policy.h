#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "base/retry_policy.h"
#include "base/time.h"
#include "telemetry/component.h"

namespace sidepost::replica {

inline constexpr Duration kFailoverThreshold = std::chrono::seconds(5);

// Why this replica cannot do a unit of work.
struct Failure {
  telemetry::Dependency dependency = telemetry::Dependency::kPostgres;
  // How long both the failure and a healthy peer must exist before the replica yields.
  Duration threshold = kFailoverThreshold;
  // True if the failure occurs only during the work, so that its absence on a standby is no
  // evidence of recovery.
  bool needs_cooldown = false;
  // When the failure began, if that precedes the first Update() that reports it.
  Instant since = Instant::max();
};

enum class PeerAvailability : std::uint8_t {
  kUnknown,  // This replica's heartbeat has no recent result from Postgres.
  kNone,
  kAvailable,  // Another live replica reports that it can do the work.
};

// Decides when a replica yields a unit of work (the relay's lease, intake's partitions, a handler's
// shards) to its peers, and what it reports to them. It does no I/O and reads no clock.
//
// The replica yields once a failure and a healthy peer have both existed for Failure::threshold. It
// resumes when no healthy peer remains, or when the failure and any cooldown have ended. If every
// replica fails, none reports itself healthy, so the work stays where it is.
class FailoverPolicy {
 public:
  // The cooldown doubles with each yield, until no failure has occurred for kCooldownResetInterval.
  static constexpr RetryPolicy kCooldownPolicy{.backoff = std::chrono::seconds(10),
                                               .max_delay = std::chrono::minutes(2)};
  static constexpr Duration kCooldownResetInterval = 2 * kCooldownPolicy.max_delay;

  struct Options {
    // For work that no expiring lease protects: a replica that cannot reach Postgres must yield it
    // without information about its peers.
    bool yields_to_unknown_peers = false;
  };

  explicit FailoverPolicy(Options options) : options_(options) {}

  // Call at least once a second, also while yielding. `failure` is unset if nothing is failing.
  void Update(const std::optional<Failure>& failure, PeerAvailability peers, Instant now);

  // If true, the caller must release the work, and must not acquire it.
  [[nodiscard]] bool is_yielding() const { return is_yielding_; }
  [[nodiscard]] bool is_in_cooldown() const { return cooldown_end_.has_value(); }

  // The dependency to report to peers as unhealthy; unset if the replica can do the work.
  [[nodiscard]] std::optional<telemetry::Dependency> failed_dependency() const {
    return failed_dependency_;
  }

 private:
  Options options_;
  bool is_yielding_ = false;
  std::optional<telemetry::Dependency> failed_dependency_;
  // Each is Instant::max() while its condition is false.
  Instant failing_since_ = Instant::max();
  Instant has_peer_since_ = Instant::max();
  Instant last_failure_at_;
  std::optional<Instant> cooldown_end_;
  int cooldown_count_ = 0;
};

}  // namespace sidepost::replica
