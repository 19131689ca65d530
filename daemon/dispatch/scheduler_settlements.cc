// The part of Scheduler that ends deliveries and handles their settlements.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "dead_letters/reasons.h"
#include "dispatch/scheduler.h"

namespace sidepost::dispatch {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t kMaxSettlementsPerStep = 10'000;
constexpr std::size_t kMaxRowLockSettlementsPerStep = 1000;
constexpr Duration kDeadlineResolution = milliseconds(10);
constexpr Duration kAckLinger = milliseconds(5);
constexpr RetryPolicy kLockRetryPolicy{.backoff = milliseconds(2), .max_delay = milliseconds(250)};
constexpr Duration kFailoverPollInterval = milliseconds(100);

}  // namespace

void Scheduler::HandleOutcome(Outcome outcome, Instant now) {
  if (outcome.kind != Outcome::Kind::kRelease) breaker_.ClearUnresponsive(now);
  const auto it = in_flight_.find(outcome.nonce);
  if (it == in_flight_.end()) {
    if (auto conflict = conflict_detector_.HandleLateOutcome(outcome)) {
      EnqueueSettlement(std::move(*conflict));
    }
    return;
  }
  InFlightDelivery& delivery = it->second;
  Settlement settlement{.error = std::move(outcome.error),
                        .handler_duration = GetInterval(delivery.sent_at, now)};
  switch (outcome.kind) {
    case Outcome::Kind::kExtend:
      delivery.deadline =
          std::max(delivery.deadline, now + outcome.duration.value_or(settings_.ack_timeout));
      return;
    case Outcome::Kind::kRelease:
      EndDelivery(it, {});
      return;
    case Outcome::Kind::kAck:
      settlement.action = Action::kFinish;
      breaker_.RecordSuccess();
      break;
    case Outcome::Kind::kCommitted:
      settlement.action = Action::kConfirm;
      breaker_.RecordCommittedOutcome();
      break;
    case Outcome::Kind::kNack:
      settlement.action = Action::kFail;
      settlement.cause = Cause::kFailureOutcome;
      settlement.retry_delay = outcome.duration;
      breaker_.RecordFailure(delivery.attempt.failure_count == 0, now);
      break;
    case Outcome::Kind::kReject:
      settlement.action = Action::kDeadLetter;
      settlement.cause = Cause::kFailureOutcome;
      settlement.dead_letter_reason = outcome.dead_letter_reason;
      ++delivery.attempt.failure_count;
      break;
  }
  delivery.attempt.interruption_count = 0;  // The message did not crash the application.
  if (pending_settlements_.empty()) ack_linger_deadline_ = now + kAckLinger;
  EndDelivery(it, std::move(settlement));
}

void Scheduler::ExpireDeliveries(Instant now) {
  breaker_.AdvanceTime(now);
  if (now < next_expiry_check_) return;
  next_expiry_check_ = Instant::max();
  for (auto it = in_flight_.begin(); it != in_flight_.end();) {
    InFlightDelivery& delivery = it->second;
    if (delivery.deadline > now) {
      next_expiry_check_ =
          std::min(next_expiry_check_, std::max(delivery.deadline, now + kDeadlineResolution));
      ++it;
      continue;
    }
    delivery.attempt.interruption_count = 0;
    breaker_.RecordMissedDeadline(delivery.sent_at);
    breaker_.RecordFailure(delivery.attempt.failure_count == 0, now);
    conflict_detector_.RecordMissedDeadline(delivery.attempt);
    it = EndDelivery(
        it, {.action = Action::kFail,
             .cause = Cause::kMissedDeadline,
             .error = fmt::format("no outcome received before the delivery deadline "
                                  "(ack_timeout={}); raise ack_timeout or send Outcome.extend",
                                  FormatDuration(settings_.ack_timeout))});
  }
  breaker_.AdvanceTime(now);
}

void Scheduler::ReleaseAllDeliveries() {
  ack_linger_deadline_ = {};
  for (auto it = in_flight_.begin(); it != in_flight_.end();) it = EndDelivery(it, {});
}

void Scheduler::ExemptPendingAttempts() {
  for (auto& [nonce, delivery] : in_flight_) delivery.is_attempt_exempt = true;
  for (Settlement& settlement : pending_settlements_) settlement.is_attempt_exempt = true;
}

void Scheduler::MarkTokensShared(ShardMask lost_shards) {
  for (auto& [nonce, delivery] : in_flight_) {
    delivery.is_token_shared |= ContainsKey(lost_shards, delivery.attempt.key);
  }
  for (Settlement& settlement : pending_settlements_) {
    settlement.is_token_shared |= ContainsKey(lost_shards, settlement.attempt.key);
  }
}

Scheduler::InFlightMap::iterator Scheduler::EndDelivery(InFlightMap::iterator delivery,
                                                        Settlement settlement) {
  TransportState& transport = transports_.at(delivery->second.transport_id);
  SP_CHECK(transport.in_flight_count > 0);
  SP_CHECK(!transport.has_poison_candidate || transport.in_flight_count == 1);
  --transport.in_flight_count;
  transport.has_poison_candidate = false;
  settlement.attempt = delivery->second.attempt;
  settlement.is_attempt_exempt = delivery->second.is_attempt_exempt;
  settlement.is_token_shared = delivery->second.is_token_shared;
  breaker_.RecordDeliveryEnd(settlement.attempt.nonce);
  EnqueueSettlement(std::move(settlement));
  return in_flight_.erase(delivery);
}

void Scheduler::EnqueueSettlement(Settlement settlement) {
  if (!settlement.IsBulk()) ack_linger_deadline_ = {};
  pending_settlements_.push_back(std::move(settlement));
}

// While the buffer is empty, no message waits for an ack, so acks are batched for kAckLinger. Fewer
// commits mean that fewer reads wait for a WAL flush.
Instant Scheduler::GetSettlementFlushTime() const {
  return buffer_.empty() ? ack_linger_deadline_ : Instant();
}

std::vector<Settlement> Scheduler::TakeSettlements(Instant now, ShardMask owned_shards,
                                                   double jitter) {
  std::vector<Settlement> settlements;
  if (now < GetSettlementFlushTime()) return settlements;
  std::size_t row_lock_count = 0;
  for (Settlement& settlement : std::exchange(pending_settlements_, {})) {
    if (IsAwaitingFailover(settlement)) {
      settlement.not_before = std::max(settlement.not_before, now + kFailoverPollInterval);
    }
    if (!settlement.IsConflict() && !ContainsKey(owned_shards, settlement.attempt.key)) {
      buffer_.ReleaseKey(settlement.attempt, /*is_still_queued=*/true);
    } else if (settlement.not_before > now || settlements.size() >= kMaxSettlementsPerStep ||
               (!settlement.IsBulk() && ++row_lock_count > kMaxRowLockSettlementsPerStep)) {
      pending_settlements_.push_back(std::move(settlement));
    } else {
      ApplyRetryPolicy(settlements.emplace_back(std::move(settlement)), jitter);
    }
  }
  return settlements;
}

// Whether `settlement` would dead-letter a message only because this replica's application may be
// hung. It is deferred until an outcome arrives, the replica yields, or no healthy peer remains.
bool Scheduler::IsAwaitingFailover(const Settlement& settlement) const {
  return settlement.cause == Cause::kMissedDeadline && settlement.action == Action::kFail &&
         breaker_.is_unresponsive() && has_healthy_peer_ && !is_yielding() &&
         settings_.retry.IsExhausted(settlement.GetFailureCount());
}

// Turns a kFail settlement into a release, a dead letter or a delayed retry. It runs before every
// write of the settlement, because is_attempt_exempt can be set after a failed write.
void Scheduler::ApplyRetryPolicy(Settlement& settlement, double jitter) const {
  if (settlement.action != Action::kFail) return;
  const int failure_count = settlement.GetFailureCount();
  if (settlement.is_attempt_exempt ||
      (settlement.cause == Cause::kMissedDeadline && is_yielding())) {
    settlement.action = Action::kRelease;
    settlement.dead_letter_reason = {};
    settlement.retry_delay.reset();
  } else if (settings_.retry.IsExhausted(failure_count)) {
    settlement.dead_letter_reason = dead_letters::kRetryExhausted;
  } else if (!settlement.retry_delay) {
    settlement.retry_delay = settings_.retry.ComputeDelay(failure_count, jitter);
  }
}

void Scheduler::HandleSettlementResult(Settlement settlement, SettlementResult result,
                                       Instant now) {
  if (settlement.IsConflict()) return;  // The attempt's first settlement has released its key.
  if (auto conflict = conflict_detector_.HandleSettlementResult(settlement, result)) {
    EnqueueSettlement(std::move(*conflict));
  }
  RecordInBreaker(settlement, result, now);
  if (result == SettlementResult::kNotDeleted) {
    SP_CHECK(settlement.IsBulk());
    settlement.requires_row_lock = true;
    if (settlement.action == Action::kConfirm) {
      settlement.action = Action::kFail;
      settlement.cause = Cause::kUnconfirmedCommit;
      settlement.error =
          "the outcome was `committed`, but no transaction that called sidepost.ack with the "
          "delivery token has committed";
    }
    EnqueueSettlement(std::move(settlement));
  } else if (result == SettlementResult::kLocked) {
    SP_CHECK(!settlement.IsBulk());
    settlement.not_before =
        now + kLockRetryPolicy.ComputeDelay(++settlement.lock_conflict_count, 0);
    EnqueueSettlement(std::move(settlement));
  } else {
    const bool is_still_queued =
        (settlement.action == Action::kFail || settlement.action == Action::kRelease) &&
        settlement.dead_letter_reason.empty();
    buffer_.ReleaseKey(settlement.attempt, is_still_queued);
  }
}

// Passes the result of verifying a `committed` outcome to the breaker.
void Scheduler::RecordInBreaker(const Settlement& settlement, SettlementResult result,
                                Instant now) {
  if (settlement.action != Action::kConfirm && settlement.cause != Cause::kUnconfirmedCommit)
    return;
  if (result != SettlementResult::kApplied && result != SettlementResult::kNotFound) return;
  const bool is_confirmed = settlement.IsSuccess(result);
  breaker_.RecordConfirmation(is_confirmed);
  if (!is_confirmed) breaker_.RecordFailure(settlement.attempt.failure_count == 0, now);
}

}  // namespace sidepost::dispatch
