#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "base/time.h"
#include "relay/unread_ranges.h"

namespace sidepost::relay {

// Makes the decisions of a relay that does not hold the lease: when to try to acquire it, and when
// a stopping replica may exit. It does no I/O and reads no clock.
class StandbyPolicy {
 public:
  static constexpr Duration kPollInterval = std::chrono::milliseconds(400);
  static constexpr Duration kStoppingPollInterval = std::chrono::milliseconds(50);
  // After a handover, a lease that stays vacant this long is acquired again,
  static constexpr Duration kVacancyTimeout = std::chrono::seconds(2);
  // and is then kept for at least this long.
  static constexpr Duration kHandoverBackoff = std::chrono::seconds(30);

  // A holder that keeps the lease for longer than `lease_ttl` is alive, and sends the remaining
  // events itself.
  explicit StandbyPolicy(Duration lease_ttl)
      : drain_timeout_(lease_ttl + std::chrono::seconds(1)) {}

  // Returns whether to poll the lease now, and if so schedules the next poll.
  bool StartPoll(Instant now) {
    if (!stop_requested_at_ && now < poll_at_) return false;
    poll_at_ = now + (stop_requested_at_ ? kStoppingPollInterval : kPollInterval);
    return true;
  }

  void OnLeaseAcquired() { is_caught_up_ = false; }

  // A failed iteration drops the lease, which may still be this replica's in the database.
  void OnError() {
    poll_at_ = {};
    is_caught_up_ = false;
  }

  // The lease was released to a replica that supports the settings of `topic`. It must not be
  // acquired while handed_over_topic() is set.
  void OnHandover(std::string topic) {
    handed_over_topic_ = std::move(topic);
    vacant_since_.reset();
  }

  // `needs_peer`: this release still does not support handed_over_topic(), and a live peer does.
  void OnPeerState(bool needs_peer, bool is_lease_vacant, Instant now) {
    vacant_since_ = is_lease_vacant ? vacant_since_.value_or(now) : std::optional<Instant>();
    if (!needs_peer) {
      handed_over_topic_.reset();
    } else if (vacant_since_ && now - *vacant_since_ >= kVacancyTimeout) {
      handed_over_topic_.reset();
      handover_allowed_at_ = now + kHandoverBackoff;
    }
  }

  // A stopping replica may belong to a job, whose events must be sent even if the holder has died.
  void RequestStop(Instant now) {
    stop_requested_at_ = stop_requested_at_.value_or(now);
    handed_over_topic_.reset();
  }

  // The first call's `highest_position` is the target that the holder's cursor must pass.
  void OnHolderProgress(std::optional<LogPosition> lowest_unsent, LogPosition highest_position) {
    drain_target_position_ = drain_target_position_.value_or(highest_position);
    is_caught_up_ = !lowest_unsent || *lowest_unsent > *drain_target_position_;
  }

  [[nodiscard]] bool IsDrained(Instant now) const {
    return stop_requested_at_ && (is_caught_up_ || now - *stop_requested_at_ > drain_timeout_);
  }

  [[nodiscard]] Instant poll_at() const { return poll_at_; }
  [[nodiscard]] Instant handover_allowed_at() const { return handover_allowed_at_; }
  [[nodiscard]] const std::optional<std::string>& handed_over_topic() const {
    return handed_over_topic_;
  }

 private:
  Duration drain_timeout_;
  Instant poll_at_{};

  std::optional<std::string> handed_over_topic_;
  std::optional<Instant> vacant_since_;
  Instant handover_allowed_at_{};

  std::optional<Instant> stop_requested_at_;
  std::optional<LogPosition> drain_target_position_;
  bool is_caught_up_ = false;
};

}  // namespace sidepost::relay
