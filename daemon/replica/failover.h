#pragma once

#include <optional>

#include "base/time.h"
#include "replica/failover_policy.h"
#include "replica/peer_health.h"

namespace sidepost::replica {

// Runs a FailoverPolicy for one unit of work: reads the peers' availability from PeerHealth, writes
// this replica's status to it, and logs and counts each yield. Not thread-safe.
class Failover {
 public:
  // `peers` must outlive this object.
  Failover(PeerHealth& peers, WorkId work, FailoverPolicy::Options options = {});

  // Call at least once a second. Returns FailoverPolicy::is_yielding().
  bool Update(const std::optional<Failure>& failure, Instant now);

  // Call instead of Update() while the replica does not offer to do the work, such as for a handler
  // whose application is not attached.
  void Withdraw() { peers_->RemoveLocalStatus(work_); }

  [[nodiscard]] const FailoverPolicy& policy() const { return policy_; }

 private:
  PeerHealth* peers_;
  WorkId work_;
  FailoverPolicy policy_;
};

}  // namespace sidepost::replica
