#include "delivery/callback_policy.h"

#include <catch2/catch_test_macros.hpp>

#include "dead_letters/reasons.h"

namespace sidepost::delivery {
namespace {

using dispatch::Outcome;

TEST_CASE("a callback's outcome applies to the attempt of its call, and extend is a nack") {
  const auto ack = ResolveCallOutcome(7, Outcome{.nonce = 99, .kind = Outcome::Kind::kAck}).value();
  CHECK(ack.nonce == 7);
  CHECK(ack.kind == Outcome::Kind::kAck);

  const auto extend =
      ResolveCallOutcome(7, Outcome{.kind = Outcome::Kind::kExtend, .duration = Duration(1)})
          .value();
  CHECK(extend.kind == Outcome::Kind::kNack);
  CHECK_FALSE(extend.duration);
  CHECK(extend.error.contains("ack_timeout"));
}

TEST_CASE("a failed callback call counts as an attempt only if the application failed it") {
  const auto resolve_failure = [](CallFailure::Kind kind) {
    return ResolveCallOutcome(7, CallFailure{.kind = kind, .error = "a\nb"});
  };
  const auto nack = resolve_failure(CallFailure::Kind::kApplicationError).value();
  CHECK(nack.kind == Outcome::Kind::kNack);
  CHECK_FALSE(nack.error.contains('\n'));

  const auto reject = resolve_failure(CallFailure::Kind::kMessageTooLarge).value();
  CHECK(reject.kind == Outcome::Kind::kReject);
  CHECK(reject.dead_letter_reason == dead_letters::kTransportNonRetriable);

  CHECK(resolve_failure(CallFailure::Kind::kConnectFailed).value().kind == Outcome::Kind::kRelease);
  CHECK_FALSE(resolve_failure(CallFailure::Kind::kConnectionLost));
}

}  // namespace
}  // namespace sidepost::delivery
