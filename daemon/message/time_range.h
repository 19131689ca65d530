#pragma once

// The times that a message can carry: the years 1 to 9999, which both RFC 3339 and
// google.protobuf.Timestamp can represent. kValidTimeRange is the same range in SQL.

#include <chrono>

#include "base/time.h"

namespace sidepost::message {

inline constexpr Timestamp kMinTime = std::chrono::sys_days(std::chrono::year(1) / 1 / 1);
inline constexpr Timestamp kMaxTime =
    std::chrono::sys_days(std::chrono::year(10000) / 1 / 1) - Duration(1);

constexpr bool IsValidTime(Timestamp time) { return time >= kMinTime && time <= kMaxTime; }

}  // namespace sidepost::message
