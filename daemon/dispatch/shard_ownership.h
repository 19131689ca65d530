#pragma once

#include <chrono>

#include "base/time.h"
#include "dispatch/queue_entry.h"

namespace sidepost::dispatch {

// Decides which of a replica's owned shards are active, meaning that deliveries start from them.
//
// An owned shard outside the target assignment is drained so that it can move to another replica.
// Draining blocks all keys of the shard, so if a drain exceeds drain_timeout_, delivery resumes for
// kDrainBackoffFactor * drain_timeout_, and drain_timeout_ doubles until it reaches
// kMaxDrainTimeout.
class ShardOwnership {
 public:
  void Update(ShardMask owned_shards, ShardMask target_shards, Instant now) {
    owned_shards_ = owned_shards;
    target_shards_ = target_shards;
    if (excess_shards() == 0) {
      is_draining_ = false;
      drain_timeout_ = kInitialDrainTimeout;
      phase_deadline_ = {};
    } else if (now >= phase_deadline_) {
      is_draining_ = !is_draining_;
      phase_deadline_ = now + drain_timeout_ * (is_draining_ ? 1 : kDrainBackoffFactor);
      if (!is_draining_ && drain_timeout_ < kMaxDrainTimeout) drain_timeout_ *= 2;
    }
  }

  [[nodiscard]] ShardMask owned_shards() const { return owned_shards_; }
  [[nodiscard]] ShardMask excess_shards() const { return owned_shards_ & ~target_shards_; }
  [[nodiscard]] ShardMask active_shards() const {
    return is_draining_ ? owned_shards_ & target_shards_ : owned_shards_;
  }

  // Whether the target assignment includes shards that another replica still owns.
  [[nodiscard]] bool HasPendingShards() const { return (target_shards_ & ~owned_shards_) != 0; }

 private:
  static constexpr Duration kInitialDrainTimeout = std::chrono::milliseconds(900);
  static constexpr Duration kMaxDrainTimeout = std::chrono::seconds(60);
  static constexpr int kDrainBackoffFactor = 4;

  ShardMask owned_shards_ = 0;
  ShardMask target_shards_ = 0;
  bool is_draining_ = false;
  Duration drain_timeout_ = kInitialDrainTimeout;
  Instant phase_deadline_;  // The end of the current drain or back-off.
};

}  // namespace sidepost::dispatch
