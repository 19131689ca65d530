#pragma once

// A delivery token is `handler.position.nonce`, followed by `.span` if the attempt is traced. The
// SQL function private.parse_token() parses the same format.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "dispatch/queue_entry.h"

namespace sidepost::dispatch {

// The attempt is traced if `attempt_traceparent` differs from `message_traceparent`. `span` is then
// its span id, preceded by its trace id if that differs too.
std::string FormatToken(int handler_id, const DeliveryAttempt& attempt,
                        std::string_view message_traceparent, std::string_view attempt_traceparent);

// Returns nullopt if `token` has no integer in its third field.
std::optional<std::int64_t> ParseTokenNonce(std::string_view token);

}  // namespace sidepost::dispatch
