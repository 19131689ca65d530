#include "dispatch/token.h"

#include "fuzz/fuzz.h"

namespace sidepost::fuzz {

// `input` is used both as a token from a client and as a traceparent from Kafka.
void FuzzInput(std::string_view input) {
  constexpr std::string_view kTraceparent =
      "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
  const dispatch::DeliveryAttempt attempt{.position = 7,
                                          .nonce = dispatch::ParseTokenNonce(input).value_or(1)};
  for (const std::string_view attempt_traceparent : {input, kTraceparent}) {
    Require(dispatch::ParseTokenNonce(
                dispatch::FormatToken(1, attempt, input, attempt_traceparent)) == attempt.nonce);
  }
}

}  // namespace sidepost::fuzz
