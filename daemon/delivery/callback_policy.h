#pragma once

// Maps the result of a callback call to an Outcome, for any callback protocol. Performs no I/O.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "dispatch/settlement.h"

namespace sidepost::delivery {

// A call that returned no valid outcome.
struct CallFailure {
  enum class Kind : std::uint8_t {
    kApplicationError,  // An error status or an invalid response.
    kMessageTooLarge,   // The application's server rejected the request for its size.
    kConnectFailed,     // The request was not sent.
    kDeadlineExceeded,  // No outcome: the scheduler expires the delivery.
    kConnectionLost,    // The connection broke after the request may have been sent.
  };

  Kind kind = Kind::kApplicationError;
  std::string error;  // Any bytes.
};

using CallResult = std::variant<dispatch::Outcome, CallFailure>;

// Returns the outcome to report for the attempt `nonce`; a nonce in `result` is ignored. Returns
// nullopt for kConnectionLost: that delivery stays in flight until its transport detaches, and is
// then treated like one on a broken stream. Likewise for kDeadlineExceeded.
std::optional<dispatch::Outcome> ResolveCallOutcome(std::int64_t nonce, CallResult result);

}  // namespace sidepost::delivery
