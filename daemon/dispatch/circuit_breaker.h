#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "base/time.h"
#include "config/topology.h"

namespace sidepost::dispatch {

inline constexpr std::size_t kUnlimitedQuota = std::numeric_limits<std::size_t>::max();

// Limits the deliveries of one handler on one replica while they fail. It performs no I/O and reads
// no clock.
//
// It opens after failure_threshold failed first attempts with no success between, or after two
// ack_timeouts with no outcome. While open it allows one probe delivery at a time, at most one in
// each kProbeInterval. A success closes it.
class CircuitBreaker {
 public:
  static constexpr Duration kProbeInterval = std::chrono::seconds(1);

  enum class State : std::uint8_t { kClosed, kOpenAfterFailures, kOpenAfterNoOutcome };

  CircuitBreaker(config::CircuitBreakerSettings settings, Duration ack_timeout)
      : settings_(settings), ack_timeout_(ack_timeout) {}

  // How many deliveries may start at `now`: kUnlimitedQuota, 1 or 0.
  [[nodiscard]] std::size_t GetDeliveryQuota(Instant now) const;

  void RecordDeliveryStart(std::int64_t nonce, Instant now);
  void RecordDeliveryEnd(std::int64_t nonce);

  // The application sent an outcome of any kind, or has no transport left.
  void ClearUnresponsive(Instant now);
  void RecordMissedDeadline(Instant sent_at);

  void RecordSuccess();
  void RecordFailure(bool is_first_attempt, Instant now);

  // The outcome `committed` is a success only if Postgres confirms it, one round trip later. To
  // keep its order among the failures, a closed breaker counts it on arrival, unless the previous
  // one was not confirmed.
  void RecordCommittedOutcome();
  void RecordConfirmation(bool is_confirmed);

  // Opens the breaker if the application has been unresponsive for two ack_timeouts.
  void AdvanceTime(Instant now);

  // The next time after the last AdvanceTime() at which the state or the quota changes.
  [[nodiscard]] Instant GetNextEventTime() const;

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] bool is_open() const { return state_ != State::kClosed; }
  [[nodiscard]] bool has_probe_in_flight() const { return probe_nonce_.has_value(); }
  [[nodiscard]] std::uint64_t probe_count() const { return probe_count_; }

  // Whether a deadline was missed, and no outcome has arrived since.
  [[nodiscard]] bool is_unresponsive() const { return unresponsive_since_.has_value(); }

 private:
  void Open(State state, Instant now);

  config::CircuitBreakerSettings settings_;
  Duration ack_timeout_;
  State state_ = State::kClosed;
  int failure_count_ = 0;
  bool was_last_commit_confirmed_ = true;
  Instant last_outcome_at_;
  std::optional<Instant> unresponsive_since_;
  std::optional<std::int64_t> probe_nonce_;
  std::uint64_t probe_count_ = 0;
  Instant next_probe_at_;
  Instant current_time_;
};

}  // namespace sidepost::dispatch
