#include "replica/failover_policy.h"

#include <algorithm>

namespace sidepost::replica {

void FailoverPolicy::Update(const std::optional<Failure>& failure, PeerAvailability peers,
                            Instant now) {
  const bool has_peer = peers == PeerAvailability::kAvailable ||
                        (peers == PeerAvailability::kUnknown && options_.yields_to_unknown_peers);
  has_peer_since_ = has_peer ? std::min(has_peer_since_, now) : Instant::max();
  failing_since_ = failure ? std::min({failing_since_, failure->since, now}) : Instant::max();
  if (now - last_failure_at_ >= kCooldownResetInterval) cooldown_count_ = 0;
  if (cooldown_end_ && now >= *cooldown_end_) cooldown_end_.reset();

  if (failure) {
    last_failure_at_ = now;
    failed_dependency_ = failure->dependency;
  } else if (!cooldown_end_) {
    failed_dependency_.reset();
  }

  if (is_yielding_) {
    is_yielding_ = has_peer && failed_dependency_.has_value();
    return;
  }
  is_yielding_ =
      failure && has_peer && now - std::max(failing_since_, has_peer_since_) >= failure->threshold;
  // With kUnknown the heartbeat fails too, so a standby does observe the failure.
  if (is_yielding_ && failure->needs_cooldown && peers == PeerAvailability::kAvailable) {
    cooldown_end_ = now + kCooldownPolicy.ComputeDelay(++cooldown_count_, 0);
  }
}

}  // namespace sidepost::replica
