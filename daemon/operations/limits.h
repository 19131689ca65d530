#pragma once

// Validation of the request fields that bound an operation: sizes, limits and page tokens.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/result.h"

namespace sidepost::operations {

inline constexpr std::size_t kMaxFilterBytes = 65'536;  // Of each value of a filter.

// Fails unless `value` is UTF-8 without NUL, of at most `max_bytes`.
Status ValidateText(std::string_view field_name, std::string_view value, std::size_t max_bytes);

// Return a request's `limit` and `max`, or the default for 0. Fail above the maximum.
Result<std::int32_t> ResolvePageSize(std::uint32_t limit);
Result<std::int32_t> ResolveChangeLimit(std::uint32_t max);

// Parses the token of a list in descending id order, which is the last id of the previous page.
// Returns std::nullopt for an empty token.
Result<std::optional<std::int64_t>> ParsePageToken(std::string_view token);
std::unexpected<Error> MakePageTokenError();

}  // namespace sidepost::operations
