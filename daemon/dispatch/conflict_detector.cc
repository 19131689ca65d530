#include "dispatch/conflict_detector.h"

#include <cstddef>
#include <utility>

#include "dead_letters/reasons.h"

namespace sidepost::dispatch {
namespace {

// An application may never answer, so an arbitrary attempt is removed at this size.
constexpr std::size_t kMaxOverdueAttempts = 1000;

Settlement BuildConflictSettlement(const DeliveryAttempt& attempt, std::string error) {
  return {.attempt = attempt,
          .action = Settlement::Action::kRecordConflict,
          .error = std::move(error),
          .dead_letter_reason = dead_letters::kOutcomeConflict};
}

}  // namespace

void ConflictDetector::RecordMissedDeadline(const DeliveryAttempt& attempt) {
  if (overdue_attempts_.size() >= kMaxOverdueAttempts) {
    overdue_attempts_.erase(overdue_attempts_.begin());
  }
  overdue_attempts_[attempt.nonce] = {.attempt = attempt};
}

std::optional<Settlement> ConflictDetector::HandleLateOutcome(const Outcome& outcome) {
  const auto it = overdue_attempts_.find(outcome.nonce);
  if (it == overdue_attempts_.end() || outcome.kind == Outcome::Kind::kExtend) return std::nullopt;
  std::optional<Settlement> conflict;
  if (outcome.kind == Outcome::Kind::kNack || outcome.kind == Outcome::Kind::kReject) {
    if (!it->second.has_committed) {
      it->second.error = outcome.error;
      return std::nullopt;
    }
    conflict = BuildConflictSettlement(it->second.attempt, outcome.error);
  }
  overdue_attempts_.erase(it);
  return conflict;
}

std::optional<Settlement> ConflictDetector::HandleSettlementResult(const Settlement& settlement,
                                                                   SettlementResult result) {
  const bool is_acked = result == SettlementResult::kNotFound && !settlement.is_token_shared;
  if (settlement.cause == Settlement::Cause::kFailureOutcome && is_acked) {
    return BuildConflictSettlement(settlement.attempt, settlement.error);
  }
  if (settlement.cause != Settlement::Cause::kMissedDeadline) return std::nullopt;
  const auto it = overdue_attempts_.find(settlement.attempt.nonce);
  if (it == overdue_attempts_.end()) return std::nullopt;
  OverdueAttempt& overdue = it->second;
  std::optional<Settlement> conflict;
  if (result == SettlementResult::kLocked) {
    overdue.was_locked = true;
  } else if (is_acked && overdue.was_locked && !overdue.error) {
    overdue.has_committed = true;
  } else {
    if (is_acked && overdue.error) {
      conflict = BuildConflictSettlement(overdue.attempt, std::move(*overdue.error));
    }
    overdue_attempts_.erase(it);
  }
  return conflict;
}

}  // namespace sidepost::dispatch
