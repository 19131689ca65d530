#pragma once

// Parsers of scalar values, for Field::Read().

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"

namespace sidepost::config {

Result<bool> ParseBool(std::string_view text);

inline auto MakeIntegerParser(int minimum, int maximum) {
  return [=](std::string_view text) -> Result<int> {
    const auto value = ParseInteger<int>(text);
    if (value && *value >= minimum && *value <= maximum) return *value;
    return MakeError(ErrorKind::kInvalid, "must be a decimal integer from {} to {}", minimum,
                     maximum);
  };
}

inline auto MakeDurationParser(Duration minimum, Duration maximum) {
  return [=](std::string_view text) -> Result<Duration> {
    const Duration value = SP_TRY(ParseDuration(text));
    if (value >= minimum && value <= maximum) return value;
    return MakeError(ErrorKind::kInvalid, "must be from {} to {}", FormatDuration(minimum),
                     FormatDuration(maximum));
  };
}

// `unlimited` and `forever` parse to std::nullopt.
Result<std::optional<int>> ParseMaxAttempts(std::string_view text);
Result<std::optional<Duration>> ParseRetention(std::string_view text);

// Parses a comma-separated list of one or more brokers, and returns it without whitespace.
Result<std::string> ParseBrokers(std::string_view text);

// `host:port`, with or without http:// or https://.
Result<std::string> ParseCollectorAddress(std::string_view text);

}  // namespace sidepost::config
