#include "dispatch/circuit_breaker.h"

#include <algorithm>

#include "base/check.h"

namespace sidepost::dispatch {

std::size_t CircuitBreaker::GetDeliveryQuota(Instant now) const {
  if (!is_open()) return kUnlimitedQuota;
  return !probe_nonce_ && now >= next_probe_at_ ? 1 : 0;
}

void CircuitBreaker::RecordDeliveryStart(std::int64_t nonce, Instant now) {
  if (!is_open()) return;
  SP_CHECK(GetDeliveryQuota(now) == 1);
  probe_nonce_ = nonce;
  ++probe_count_;
  next_probe_at_ = now + kProbeInterval;
}

void CircuitBreaker::RecordDeliveryEnd(std::int64_t nonce) {
  if (probe_nonce_ == nonce) probe_nonce_.reset();
}

void CircuitBreaker::ClearUnresponsive(Instant now) {
  last_outcome_at_ = std::max(last_outcome_at_, now);
  unresponsive_since_.reset();
}

void CircuitBreaker::RecordMissedDeadline(Instant sent_at) {
  if (!settings_.is_enabled) return;
  unresponsive_since_ =
      std::min(unresponsive_since_.value_or(Instant::max()), std::max(sent_at, last_outcome_at_));
}

void CircuitBreaker::RecordSuccess() {
  state_ = State::kClosed;
  failure_count_ = 0;
  unresponsive_since_.reset();
}

void CircuitBreaker::RecordFailure(bool is_first_attempt, Instant now) {
  if (!settings_.is_enabled || is_open() || !is_first_attempt) return;
  if (++failure_count_ >= settings_.failure_threshold) Open(State::kOpenAfterFailures, now);
}

void CircuitBreaker::RecordCommittedOutcome() {
  if (!is_open() && was_last_commit_confirmed_) RecordSuccess();
}

void CircuitBreaker::RecordConfirmation(bool is_confirmed) {
  if (is_confirmed && (is_open() || !was_last_commit_confirmed_)) RecordSuccess();
  was_last_commit_confirmed_ = is_confirmed;
}

void CircuitBreaker::AdvanceTime(Instant now) {
  current_time_ = now;
  if (!is_open() && now >= GetNextEventTime()) Open(State::kOpenAfterNoOutcome, now);
}

Instant CircuitBreaker::GetNextEventTime() const {
  if (is_open()) return next_probe_at_ > current_time_ ? next_probe_at_ : Instant::max();
  return unresponsive_since_ ? *unresponsive_since_ + 2 * ack_timeout_ : Instant::max();
}

void CircuitBreaker::Open(State state, Instant now) {
  state_ = state;
  next_probe_at_ = now + kProbeInterval;
}

}  // namespace sidepost::dispatch
