#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace sidepost::telemetry {

enum class LogLevel : std::uint8_t { kDebug, kInfo, kWarn, kError };
enum class LogFormat : std::uint8_t { kText, kJson };

// Indexed by LogLevel and by LogFormat.
inline constexpr std::array<std::string_view, 4> kLogLevelNames{"debug", "info", "warn", "error"};
inline constexpr std::array<std::string_view, 2> kLogFormatNames{"text", "json"};

struct LogSettings {
  LogLevel level = LogLevel::kInfo;
  LogFormat format = LogFormat::kText;

  bool operator==(const LogSettings&) const = default;
};

struct TracingSettings {
  // The address of an OTLP/gRPC collector. If empty, the OTEL_EXPORTER_OTLP_* variables apply; if
  // those are unset too, tracing is disabled.
  std::string otlp_endpoint;

  bool operator==(const TracingSettings&) const = default;
};

}  // namespace sidepost::telemetry
