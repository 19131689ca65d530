#pragma once

// The end of a delivery: the application's Outcome, and the Settlement written to its queue row.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "dispatch/queue_entry.h"

namespace sidepost::dispatch {

struct Outcome {
  // kRelease is not in the protocol: a transport reports it for a delivery that it did not send.
  enum class Kind : std::uint8_t { kAck, kCommitted, kNack, kReject, kExtend, kRelease };

  std::int64_t nonce = 0;
  Kind kind = Kind::kNack;
  std::string error;                    // Escaped by ToPrintable().
  std::string_view dead_letter_reason;  // For kReject: a constant of dead_letters/reasons.h.
  std::optional<Duration> duration;     // Nack.retry_after or Extend.by.
};

enum class DisconnectReason : std::uint8_t { kGraceful, kAbrupt };

enum class SettlementResult : std::uint8_t {
  kApplied,
  kNotFound,    // No row matched: the message is finished, or its row has another nonce.
  kNotDeleted,  // The row exists, and the bulk statement did not delete it.
  kLocked,      // The application's open transaction holds the row lock.
};

struct Settlement {
  enum class Action : std::uint8_t {
    kFinish,
    kConfirm,  // Verifies that sidepost.ack deleted the row; becomes kFail if the row exists.
    kFail,     // Counts toward max_attempts.
    kDeadLetter,
    kRelease,         // Does not count toward max_attempts.
    kRecordConflict,  // Follows another settlement of the attempt; see ConflictDetector.
  };

  // What ended a delivery that did not succeed.
  enum class Cause : std::uint8_t {
    kOther,
    kFailureOutcome,  // nack or reject.
    kMissedDeadline,
    kUnconfirmedCommit,  // The outcome was `committed`, and the row still existed.
  };

  DeliveryAttempt attempt;
  Action action = Action::kRelease;
  Cause cause = Cause::kOther;
  std::string error;
  std::string_view dead_letter_reason;       // If not empty, the message is dead-lettered.
  std::optional<Duration> retry_delay;       // The duration of the key's hold.
  std::optional<Duration> handler_duration;  // From the send to the outcome.

  bool is_attempt_exempt = false;  // A Postgres call failed meanwhile, so kFail becomes kRelease.
  bool is_token_shared = false;  // The shard was lost, so another replica may have sent the token.
  bool requires_row_lock = false;  // The bulk statement returned kNotDeleted.
  int lock_conflict_count = 0;     // How many writes returned kLocked.
  Instant not_before;

  // Whether it is written by the bulk statement, as opposed to private.settle_attempt().
  [[nodiscard]] bool IsBulk() const {
    return !requires_row_lock && (action == Action::kFinish || action == Action::kConfirm);
  }

  [[nodiscard]] bool IsConflict() const { return action == Action::kRecordConflict; }

  // The value to write to queue.attempts.
  [[nodiscard]] int GetFailureCount() const {
    return attempt.failure_count + (action == Action::kFail ? 1 : 0);
  }

  // Whether the message was processed, given a `result` of kApplied or kNotFound. kNotFound means
  // that the application's own sidepost.ack deleted the row.
  [[nodiscard]] bool IsSuccess(SettlementResult result) const {
    return result == SettlementResult::kNotFound || action == Action::kFinish ||
           action == Action::kConfirm;
  }
};

}  // namespace sidepost::dispatch
