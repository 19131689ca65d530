#include "delivery/callback_policy.h"

#include <utility>

#include "base/text.h"
#include "dead_letters/reasons.h"

namespace sidepost::delivery {

std::optional<dispatch::Outcome> ResolveCallOutcome(std::int64_t nonce, CallResult result) {
  using dispatch::Outcome;
  if (auto* outcome = std::get_if<Outcome>(&result)) {
    if (outcome->kind == Outcome::Kind::kExtend) {
      return Outcome{.nonce = nonce,
                     .kind = Outcome::Kind::kNack,
                     .error =
                         "Outcome.extend is not valid in a callback response; raise the handler's "
                         "ack_timeout"};
    }
    outcome->nonce = nonce;
    return std::move(*outcome);
  }
  const CallFailure& failure = std::get<CallFailure>(result);
  if (failure.kind == CallFailure::Kind::kConnectionLost ||
      failure.kind == CallFailure::Kind::kDeadlineExceeded) {
    return std::nullopt;
  }
  if (failure.kind == CallFailure::Kind::kConnectFailed) {
    return Outcome{.nonce = nonce, .kind = Outcome::Kind::kRelease};
  }
  Outcome outcome{.nonce = nonce,
                  .kind = Outcome::Kind::kNack,
                  .error = ToPrintable(failure.error, dead_letters::kMaxErrorBytes)};
  if (failure.kind == CallFailure::Kind::kMessageTooLarge) {
    outcome.kind = Outcome::Kind::kReject;
    outcome.dead_letter_reason = dead_letters::kTransportNonRetriable;
  }
  return outcome;
}

}  // namespace sidepost::delivery
