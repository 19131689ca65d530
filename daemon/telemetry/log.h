#pragma once

// Thread-safe logging to stderr. Control characters and invalid UTF-8 are escaped, so an entry is
// always one line. Warnings and errors pass through LogRateLimiter, and the number of suppressed
// entries is appended to a later entry. Never log a payload or a secret.

#include <fmt/core.h>

#include <string_view>

#include "telemetry/settings.h"

namespace sidepost::telemetry {

// Before the first call, the format is kText and the level is kInfo. JSON entries include
// `service`.
void ConfigureLog(const LogSettings& settings, std::string_view service);

void Log(LogLevel level, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void LogDebug(fmt::format_string<const Args&...> format, const Args&... args) {
  Log(LogLevel::kDebug, format, fmt::make_format_args(args...));
}

template <typename... Args>
void LogInfo(fmt::format_string<const Args&...> format, const Args&... args) {
  Log(LogLevel::kInfo, format, fmt::make_format_args(args...));
}

template <typename... Args>
void LogWarning(fmt::format_string<const Args&...> format, const Args&... args) {
  Log(LogLevel::kWarn, format, fmt::make_format_args(args...));
}

template <typename... Args>
void LogError(fmt::format_string<const Args&...> format, const Args&... args) {
  Log(LogLevel::kError, format, fmt::make_format_args(args...));
}

}  // namespace sidepost::telemetry
