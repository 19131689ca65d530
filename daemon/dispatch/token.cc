#include "dispatch/token.h"

#include <fmt/compile.h>

#include "base/text.h"

namespace sidepost::dispatch {
namespace {

// A traceparent is `00-<trace id>-<span id>-<flags>`.
constexpr std::size_t kTraceIdOffset = 3;
constexpr std::size_t kTraceIdLength = 32;
constexpr std::size_t kSpanIdOffset = 36;
constexpr std::size_t kSpanIdLength = 16;

}  // namespace

std::string FormatToken(int handler_id, const DeliveryAttempt& attempt,
                        std::string_view message_traceparent,
                        std::string_view attempt_traceparent) {
  std::string token =
      fmt::format(FMT_COMPILE("{}.{}.{}"), handler_id, attempt.position, attempt.nonce);
  if (attempt_traceparent == message_traceparent) return token;
  const bool is_same_trace =
      message_traceparent.starts_with(attempt_traceparent.substr(0, kSpanIdOffset));
  return fmt::format(
      "{}.{}{}", token,
      is_same_trace ? "" : attempt_traceparent.substr(kTraceIdOffset, kTraceIdLength),
      attempt_traceparent.substr(kSpanIdOffset, kSpanIdLength));
}

std::optional<std::int64_t> ParseTokenNonce(std::string_view token) {
  for (int field_index = 0; field_index < 2; ++field_index) {
    const std::size_t dot_index = token.find('.');
    if (dot_index == std::string_view::npos) return std::nullopt;
    token.remove_prefix(dot_index + 1);
  }
  return ParseInteger<std::int64_t>(token.substr(0, token.find('.')));
}

}  // namespace sidepost::dispatch
