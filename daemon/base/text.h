#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace sidepost {

bool IsUtf8(std::string_view text);

// Escapes control characters and invalid UTF-8 as \xNN, so that the result is a single line that is
// safe in a terminal, a log or a text column. A result longer than `max_bytes` is truncated and
// ends with "...".
std::string ToPrintable(std::string_view bytes, std::size_t max_bytes = std::string::npos);

// Both handle ASCII only.
std::string_view TrimWhitespace(std::string_view text);
std::string ToLowercase(std::string_view text);

// Returns "; did you mean X?" for the candidate with the smallest edit distance to `word`, or an
// empty string if none is close enough to be a typo.
std::string FormatSuggestion(std::string_view word, std::span<const std::string_view> candidates);

// Returns std::nullopt unless all of `text` is an integer in the range of T.
template <typename T>
std::optional<T> ParseInteger(std::string_view text, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace sidepost
