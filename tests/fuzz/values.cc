#include <string>

#include "base/text.h"
#include "base/time.h"
#include "fuzz/fuzz.h"

namespace sidepost::fuzz {

void FuzzInput(std::string_view input) {
  if (const auto duration = ParseDuration(input)) {
    Require(ParseDuration(FormatDuration(*duration)) == *duration);
  }
  // A UTC offset can move these two dates outside the range of four-digit years.
  if (const auto time = ParseTimestamp(input);
      time && !input.contains("0000-01-01") && !input.contains("9999-12-31")) {
    Require(ParseTimestamp(FormatTimestamp(*time)) == *time);
  }
  const std::string text = ToPrintable(input, input.size());
  Require(text.size() <= input.size() && IsUtf8(text) && ToPrintable(text) == text);
}

}  // namespace sidepost::fuzz
