#pragma once

#include <algorithm>
#include <chrono>

#include "base/time.h"
#include "relay/events.h"

namespace sidepost::relay {

// Decides when to store a checkpoint that has no settlement writes.
class CheckpointScheduler {
 public:
  // After a crash, about this interval of acknowledged events is sent again.
  static constexpr Duration kCheckpointInterval = std::chrono::milliseconds(200);

  // Makes a checkpoint due kCheckpointInterval after the previous one.
  void RequestCheckpoint() { is_requested_ = true; }

  void OnCheckpointCommitted(const CheckpointResult& result, Instant now) {
    is_requested_ = false;
    committed_at_ = now;
    deadline_ = result.renew_lease_at;
    if (result.next_delayed_in && *result.next_delayed_in < GetInterval(now, deadline_)) {
      deadline_ = now + *result.next_delayed_in;
    }
  }

  [[nodiscard]] Instant GetDueTime() const {
    return is_requested_ ? std::min(deadline_, committed_at_ + kCheckpointInterval) : deadline_;
  }

 private:
  bool is_requested_ = false;
  Instant committed_at_{};
  Instant deadline_{};  // For the lease renewal or the next delayed row.
};

}  // namespace sidepost::relay
