#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/time.h"
#include "dispatch/circuit_breaker.h"

namespace sidepost::dispatch {

// Decides when a replica that has yielded its shards borrows one. A borrowed shard's keys wait for
// the probe, so the shard is returned after one probe, and stays with a healthy replica for at
// least kBorrowInterval. If it has no message for kIdleTimeout, another shard is chosen.
class ShardBorrower {
 public:
  static constexpr Duration kBorrowInterval = std::chrono::seconds(3);
  static constexpr Duration kIdleTimeout = std::chrono::seconds(5);

  // `now` is when the replica yields.
  explicit ShardBorrower(Instant now) : next_borrow_at_(now + kBorrowInterval) {}

  // Call before each rebalance.
  void Update(const CircuitBreaker& breaker, bool owns_borrowed_shard, Instant now) {
    if (!is_borrowing_) {
      is_borrowing_ = now >= next_borrow_at_;
      initial_probe_count_ = breaker.probe_count();
      idle_deadline_ = Instant::max();
    } else if (CanProbe(breaker)) {
      if (owns_borrowed_shard) idle_deadline_ = std::min(idle_deadline_, now + kIdleTimeout);
      is_borrowing_ = now < idle_deadline_;
    } else if (!breaker.has_probe_in_flight()) {
      is_borrowing_ = false;
      next_borrow_at_ = now + kBorrowInterval;
    }
  }

  [[nodiscard]] bool is_borrowing() const { return is_borrowing_; }
  [[nodiscard]] bool CanProbe(const CircuitBreaker& breaker) const {
    return is_borrowing_ && breaker.probe_count() == initial_probe_count_;
  }

 private:
  bool is_borrowing_ = false;
  std::uint64_t initial_probe_count_ = 0;
  Instant next_borrow_at_;
  Instant idle_deadline_;
};

}  // namespace sidepost::dispatch
