#include "base/time.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "base/text.h"

namespace sidepost {
namespace {

namespace chrono = std::chrono;

struct Unit {
  std::string_view name;
  Duration length;
};

// In descending order of length. FormatDuration() skips weeks and uses days.
constexpr auto kUnits = std::to_array<Unit>({{"w", chrono::weeks(1)},
                                             {"d", chrono::days(1)},
                                             {"h", chrono::hours(1)},
                                             {"m", chrono::minutes(1)},
                                             {"s", chrono::seconds(1)},
                                             {"ms", chrono::milliseconds(1)},
                                             {"us", chrono::microseconds(1)}});
constexpr Duration kMaxDuration = chrono::years(100);
constexpr std::string_view kDigits = "0123456789";

// Consumes tokens from the start of a string.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : remaining_(text) {}

  [[nodiscard]] bool is_at_end() const { return remaining_.empty(); }

  bool ConsumeOneOf(std::string_view characters) {
    const bool found = !is_at_end() && characters.contains(remaining_.front());
    remaining_.remove_prefix(found ? 1 : 0);
    return found;
  }

  std::string_view ConsumeWhile(std::string_view characters) {
    const std::string_view prefix = remaining_.substr(0, remaining_.find_first_not_of(characters));
    remaining_.remove_prefix(prefix.size());
    return prefix;
  }

  // Consumes exactly `digit_count` digits, with a value of at most `max_value`.
  std::optional<int> ConsumeInteger(std::size_t digit_count, unsigned max_value) {
    const auto value = ParseInteger<unsigned>(remaining_.substr(0, digit_count));
    if (remaining_.size() < digit_count || !value || *value > max_value) return std::nullopt;
    remaining_.remove_prefix(digit_count);
    return static_cast<int>(*value);
  }

 private:
  std::string_view remaining_;
};

std::optional<chrono::sys_days> ScanDate(Scanner& scanner) {
  const auto year = scanner.ConsumeInteger(4, 9999);
  const auto month = scanner.ConsumeOneOf("-") ? scanner.ConsumeInteger(2, 12) : std::nullopt;
  const auto day = scanner.ConsumeOneOf("-") ? scanner.ConsumeInteger(2, 31) : std::nullopt;
  if (!year || !month || !day) return std::nullopt;
  const chrono::year_month_day date = chrono::year(*year) / *month / *day;
  return date.ok() ? std::optional(chrono::sys_days(date)) : std::nullopt;
}

std::optional<Duration> ScanTimeOfDay(Scanner& scanner) {
  const auto hour = scanner.ConsumeInteger(2, 23);
  const auto minute = scanner.ConsumeOneOf(":") ? scanner.ConsumeInteger(2, 59) : std::nullopt;
  const auto second = scanner.ConsumeOneOf(":") ? scanner.ConsumeInteger(2, 60) : 0;
  if (!hour || !minute || !second) return std::nullopt;
  Duration time = chrono::hours(*hour) + chrono::minutes(*minute) + chrono::seconds(*second);
  if (scanner.ConsumeOneOf(".")) {
    const std::string_view fraction_digits = scanner.ConsumeWhile(kDigits);
    if (fraction_digits.empty()) return std::nullopt;
    Duration digit_weight = chrono::milliseconds(100);
    for (const char digit : fraction_digits.substr(0, 6)) {
      time += (digit - '0') * digit_weight;
      digit_weight /= 10;
    }
  }
  return time;
}

std::optional<Duration> ScanUtcOffset(Scanner& scanner) {
  scanner.ConsumeOneOf(" ");
  if (scanner.is_at_end() || scanner.ConsumeOneOf("Zz")) return Duration(0);
  const bool is_negative = scanner.ConsumeOneOf("-");
  const auto hours =
      is_negative || scanner.ConsumeOneOf("+") ? scanner.ConsumeInteger(2, 23) : std::nullopt;
  const auto minutes =
      scanner.ConsumeOneOf(":") || !scanner.is_at_end() ? scanner.ConsumeInteger(2, 59) : 0;
  if (!hours || !minutes) return std::nullopt;
  return (chrono::hours(*hours) + chrono::minutes(*minutes)) * (is_negative ? -1 : 1);
}

}  // namespace

Result<Duration> ParseDuration(std::string_view text) {
  const std::string lower = ToLowercase(TrimWhitespace(text));
  if (lower == "0") return Duration(0);
  if (lower.ends_with('m') && text.contains('M') && !lower.contains('h')) {
    return MakeError(
        ErrorKind::kInvalid,
        "the unit M is ambiguous (minutes or months); write m for minutes, or days such as 180d");
  }
  Scanner scanner(lower);
  Duration total{};
  while (true) {
    const std::string_view number = scanner.ConsumeWhile("0123456789.");
    scanner.ConsumeWhile(" ");
    const auto* unit = std::ranges::find(kUnits, scanner.ConsumeWhile("wdhmsu"), &Unit::name);
    scanner.ConsumeWhile(" ");
    double count = 0;
    const auto [end, error] = std::from_chars(number.begin(), number.end(), count);
    if (error != std::errc() || end != number.end() || unit == kUnits.end()) {
      return MakeError(
          ErrorKind::kInvalid,
          "not a duration; write a number and a unit, such as 500ms, 30s, 5m, 12h or 14d");
    }
    const auto length = count * unit->length;
    if (total + length > kMaxDuration) {
      return MakeError(ErrorKind::kInvalid, "exceeds the limit of 100 years");
    }
    total += Duration(std::llround(length.count()));
    if (scanner.is_at_end()) return total;
  }
}

std::string FormatDuration(Duration duration) {
  if (duration == Duration(0)) return "0s";
  std::string text = duration < Duration(0) ? "-" : "";
  Duration remainder = chrono::abs(duration);
  for (const Unit& unit : kUnits) {
    if (unit.name == "w" || remainder < unit.length) continue;
    text += fmt::format("{}{}", remainder / unit.length, unit.name);
    remainder %= unit.length;
  }
  return text;
}

Result<Timestamp> ParseTimestamp(std::string_view text) {
  Scanner scanner(TrimWhitespace(text));
  const auto date = ScanDate(scanner);
  const auto time = scanner.ConsumeOneOf("Tt ") ? ScanTimeOfDay(scanner) : Duration(0);
  const auto utc_offset = ScanUtcOffset(scanner);
  if (!date || !time || !utc_offset || !scanner.is_at_end()) {
    return MakeError(ErrorKind::kInvalid,
                     "not a timestamp; write a date such as 2027-01-31, or 2027-01-31T14:30:00Z");
  }
  return *date + *time - *utc_offset;
}

std::string FormatTimestamp(Timestamp timestamp) {
  std::string text;
  AppendTimestamp(timestamp, text);
  return text;
}

void AppendTimestamp(Timestamp timestamp, std::string& out) {
  const auto midnight = chrono::floor<chrono::days>(timestamp);
  const chrono::year_month_day date(midnight);
  const chrono::hh_mm_ss time(timestamp - midnight);
  // Called for every record. fmt::format_int is several times faster than a format string.
  const auto append_padded = [&out](std::int64_t number, std::size_t width, char separator) {
    const fmt::format_int text(number);
    out.append(width - std::min(width, text.size()), '0').append(text.data(), text.size());
    out += separator;
  };
  if (date.year() < chrono::year(0)) out += '-';
  append_padded(std::abs(static_cast<int>(date.year())), 4, '-');
  append_padded(static_cast<unsigned>(date.month()), 2, '-');
  append_padded(static_cast<unsigned>(date.day()), 2, 'T');
  append_padded(time.hours().count(), 2, ':');
  append_padded(time.minutes().count(), 2, ':');
  append_padded(time.seconds().count(), 2, '.');
  append_padded(time.subseconds().count(), 6, 'Z');
}

}  // namespace sidepost
