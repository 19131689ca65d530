#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "dispatch/settlement.h"

namespace sidepost::dispatch {

// Finds the attempts whose sidepost.ack committed and whose outcome is nack or reject. For each it
// returns a settlement with Action::kRecordConflict, which Postgres verifies. It performs no I/O.
//
// An outcome after the deadline counts too, if the ack's transaction was still open at the
// deadline.
class ConflictDetector {
 public:
  void RecordMissedDeadline(const DeliveryAttempt& attempt);

  // For an outcome whose delivery is not in flight.
  std::optional<Settlement> HandleLateOutcome(const Outcome& outcome);

  std::optional<Settlement> HandleSettlementResult(const Settlement& settlement,
                                                   SettlementResult result);

 private:
  struct OverdueAttempt {
    DeliveryAttempt attempt;
    std::optional<std::string> error;  // Of a nack or reject after the deadline.
    bool was_locked = false;
    bool has_committed = false;
  };

  std::unordered_map<std::int64_t, OverdueAttempt> overdue_attempts_;  // By nonce.
};

}  // namespace sidepost::dispatch
