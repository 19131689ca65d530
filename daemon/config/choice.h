#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"

namespace sidepost::config {

// Returns "; did you mean X?" if one of `names` is close to `word`, else a list of all `names`.
inline std::string FormatAlternatives(std::string_view word,
                                      std::span<const std::string_view> names) {
  const std::string suggestion = FormatSuggestion(word, names);
  return suggestion.empty() ? fmt::format("; use one of {}", fmt::join(names, ", ")) : suggestion;
}

// Returns the enumerator whose value is the index of `word` in `names`, ignoring case.
template <typename Enum>
Result<Enum> ParseChoice(std::string_view word, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, ToLowercase(word));
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  return MakeError(ErrorKind::kInvalid, "unknown value '{}'{}", ToPrintable(word, 40),
                   FormatAlternatives(word, names));
}

}  // namespace sidepost::config
