#include "base/text.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

namespace sidepost {
namespace {

// Returns the first character of `bytes` if it is valid UTF-8 and printable, else an empty view.
std::string_view GetPrintableCharacter(std::string_view bytes) {
  const auto lead_byte = static_cast<unsigned char>(bytes.front());
  if (lead_byte < 0x80) return bytes.substr(0, lead_byte >= 0x20 && lead_byte != 0x7f ? 1 : 0);
  const std::string_view character =
      bytes.substr(0, static_cast<std::size_t>(std::countl_one(lead_byte)));
  const auto is_in_range = [&](std::string_view first, std::string_view last) {
    return character >= first && character <= last;
  };
  // C1 control characters, line and paragraph separators, and bidirectional formatting characters.
  // NOLINTBEGIN(misc-misleading-bidirectional)
  const bool is_control = is_in_range("\xc2\x80", "\xc2\x9f") ||
                          is_in_range("\xe2\x80\xa8", "\xe2\x80\xae") ||
                          is_in_range("\xe2\x81\xa6", "\xe2\x81\xa9");
  // NOLINTEND(misc-misleading-bidirectional)
  return IsUtf8(character) && !is_control ? character : std::string_view();
}

std::size_t ComputeEditDistance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t substitution_cost = diagonal + (character == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({substitution_cost, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

bool IsUtf8(std::string_view text) { return simdjson::validate_utf8(text); }

std::string ToPrintable(std::string_view bytes, std::size_t max_bytes) {
  constexpr std::string_view kEllipsis = "...";
  std::string text;
  std::size_t truncated_size = 0;
  while (!bytes.empty()) {
    const std::string_view character = GetPrintableCharacter(bytes);
    if (character.empty()) {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes.front()));
    } else {
      text += character;
    }
    bytes.remove_prefix(std::max<std::size_t>(character.size(), 1));
    if (text.size() > max_bytes) {
      return text.substr(0, truncated_size).append(kEllipsis.substr(0, max_bytes));
    }
    if (text.size() + kEllipsis.size() <= max_bytes) truncated_size = text.size();
  }
  return text;
}

std::string_view TrimWhitespace(std::string_view text) {
  constexpr std::string_view kWhitespace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kWhitespace), text.size()));
  return text.substr(0, text.find_last_not_of(kWhitespace) + 1);
}

std::string ToLowercase(std::string_view text) {
  std::string lower(text);
  for (char& character : lower) {
    if (character >= 'A' && character <= 'Z') character = static_cast<char>(character - 'A' + 'a');
  }
  return lower;
}

std::string FormatSuggestion(std::string_view word, std::span<const std::string_view> candidates) {
  constexpr std::size_t kMaxWordBytes = 255;
  const std::string lower = ToLowercase(word.substr(0, kMaxWordBytes));
  std::size_t min_distance = std::max<std::size_t>(2, lower.size() / 3) + 1;
  std::string suggestion;
  for (const std::string_view candidate : candidates) {
    const std::size_t distance = ComputeEditDistance(lower, ToLowercase(candidate));
    if (distance >= std::min(min_distance, candidate.size())) continue;
    min_distance = distance;
    suggestion = fmt::format("; did you mean {}?", ToPrintable(candidate));
  }
  return suggestion;
}

}  // namespace sidepost
