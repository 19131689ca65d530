#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/result.h"

namespace sidepost {

using Duration = std::chrono::microseconds;

// Monotonic, for deadlines and intervals within the process.
using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;

// Wall-clock time, with the microsecond precision of Postgres.
using Timestamp = std::chrono::sys_time<Duration>;

inline Timestamp GetWallTime() {
  return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
}

// Returns `to - from`, rounded up so that a wait of that duration does not end before `to`.
inline Duration GetInterval(Instant from, Instant to) {
  return std::chrono::ceil<Duration>(to - from);
}

inline double ToSeconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

// Parses one or more numbers with units (us, ms, s, m, h, d, w): `30s`, `1.5h`, `1h 30m`. `0` needs
// no unit. The maximum is 100 years.
Result<Duration> ParseDuration(std::string_view text);

// The inverse of ParseDuration(): `1h30m`, `250ms`.
std::string FormatDuration(Duration duration);

// Parses RFC 3339. A space may replace the T, and the seconds, the time of day and the UTC offset
// are optional. The default offset is 0.
Result<Timestamp> ParseTimestamp(std::string_view text);

// Both format as RFC 3339 in UTC, with six fractional digits.
std::string FormatTimestamp(Timestamp timestamp);
void AppendTimestamp(Timestamp timestamp, std::string& out);

}  // namespace sidepost
