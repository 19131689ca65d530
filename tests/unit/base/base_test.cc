#include <rapidcheck.h>

#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "base/retry_policy.h"
#include "base/text.h"
#include "base/time.h"

namespace sidepost {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// Uniform in [0, `maximum`). By default RapidCheck starts with small values.
Duration GenerateDuration(Duration maximum) {
  return Duration(
      *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::int64_t>(0, maximum.count())));
}

TEST_CASE("durations are parsed in any case and spacing, with fractions and several units") {
  CHECK(ParseDuration("500ms") == milliseconds(500));
  CHECK(ParseDuration(" 1H 30 m") == seconds(5400));
  CHECK(ParseDuration("1.5d") == std::chrono::hours(36));
  CHECK(ParseDuration("2w") == std::chrono::days(14));
  CHECK(ParseDuration("0") == Duration(0));
}

TEST_CASE("a malformed or ambiguous duration is rejected") {
  for (const char* text : {"", "30", "s", "-1s", "1,5s", "1..5s", "1y", "1mo", "6M", "1e3s", "1h30",
                           "nans", "36600d", "99999999999999999999999s"}) {
    CAPTURE(text);
    CHECK_FALSE(ParseDuration(text).has_value());
  }
}

TEST_CASE("any duration round-trips through formatting and parsing") {
  CHECK(rc::check([] {
    const Duration duration = GenerateDuration(std::chrono::years(100));
    RC_ASSERT(ParseDuration(FormatDuration(duration)).value() == duration);
  }));
}

TEST_CASE("every supported timestamp format parses to the same instant") {
  const Timestamp midnight(seconds(1'709'164'800));
  for (const char* text :
       {"2024-02-29", "2024-02-29 00:00", "2024-02-29t00:00:00z", "2024-02-29T00:00:00.0000009Z",
        "2024-02-29 05:30:00+05:30", "2024-02-28 16:00:00-08", "2024-02-29 01:00:00 +0100"}) {
    CAPTURE(text);
    CHECK(ParseTimestamp(text) == midnight);
  }
  CHECK(FormatTimestamp(midnight + milliseconds(5)) == "2024-02-29T00:00:00.005000Z");
}

TEST_CASE("an invalid or ambiguous timestamp is rejected") {
  for (const char* text : {"", "2023-02-29", "2024-13-01", "01/02/2024", "2024-1-2", "1709164800",
                           "2024-01-01T24:00", "2024-01-01T10:00:00.", "2024-01-01T10:00 PST"}) {
    CAPTURE(text);
    CHECK_FALSE(ParseTimestamp(text).has_value());
  }
}

TEST_CASE("any timestamp round-trips through formatting and parsing") {
  CHECK(rc::check([] {
    const Timestamp time(GenerateDuration(std::chrono::years(9000)) - std::chrono::years(1000));
    RC_ASSERT(ParseTimestamp(FormatTimestamp(time)).value() == time);
  }));
}

TEST_CASE("ToPrintable preserves UTF-8 text and escapes control characters") {
  CHECK(ToPrintable("caf\xc3\xa9 \xf0\x9f\x93\xae") == "caf\xc3\xa9 \xf0\x9f\x93\xae");
  CHECK(ToPrintable(std::string("\0\n\x1b[\xff\xc2\x9b", 7)) == R"(\x00\x0a\x1b[\xff\xc2\x9b)");
  CHECK(ToPrintable("ab\xc3\xa9xyz", 6) == "ab...");
}

TEST_CASE("any bytes become one printable line within the limit") {
  CHECK(rc::check([](const std::vector<char>& bytes) {
    const auto limit = *rc::gen::inRange<std::size_t>(0, 200);
    const std::string text = ToPrintable({bytes.data(), bytes.size()}, limit);
    RC_ASSERT(text.size() <= limit);
    RC_ASSERT(IsUtf8(text) && !text.contains('\n') && !text.contains('\0'));
    RC_ASSERT(ToPrintable(text) == text);
  }));
}

TEST_CASE("a name is suggested only within a small edit distance") {
  const std::vector<std::string_view> names{"topics", "types", "ack_timeout"};
  CHECK(FormatSuggestion("topic", names) == "; did you mean topics?");
  CHECK(FormatSuggestion("AckTimeout", names) == "; did you mean ack_timeout?");
  CHECK(FormatSuggestion("retention", names).empty());
}

TEST_CASE("retries use fast_delay first, then backoff doubling up to max_delay") {
  const RetryPolicy policy{10, 3, seconds(5), seconds(15), seconds(100)};
  std::vector<double> delays;
  for (int failed_attempts = 1; failed_attempts <= 8; ++failed_attempts)
    delays.push_back(ToSeconds(policy.ComputeDelay(failed_attempts, 0)));
  CHECK(delays == std::vector<double>{5, 5, 5, 15, 30, 60, 100, 100});
  CHECK(policy.ComputeDelay(std::numeric_limits<int>::max(), 1) == seconds(110));
  CHECK_FALSE(policy.IsExhausted(9));
  CHECK(policy.IsExhausted(10));
  CHECK_FALSE(RetryPolicy{}.IsExhausted(std::numeric_limits<int>::max()));
}

TEST_CASE("jitter never shortens a retry delay, and adds at most 10%") {
  CHECK(rc::check([] {
    const auto generate_delay = [] { return GenerateDuration(std::chrono::days(30)); };
    const RetryPolicy policy{std::nullopt, *rc::gen::inRange(0, 5), generate_delay(),
                             generate_delay(), generate_delay()};
    const int failed_attempts = *rc::gen::inRange(1, 100);
    const Duration base_delay = policy.ComputeDelay(failed_attempts, 0);
    const Duration jittered =
        policy.ComputeDelay(failed_attempts, *rc::gen::inRange(0, 101) / 100.0);
    RC_ASSERT(jittered >= base_delay && jittered <= base_delay + base_delay / 10 + Duration(1));
  }));
}

}  // namespace
}  // namespace sidepost
