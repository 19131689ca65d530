#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace sidepost::check {

// One line of the report of `sidepost check`.
struct Finding {
  enum class Level : std::uint8_t { kOk, kWarning, kError };

  Level level = Level::kOk;
  std::string service;
  std::string_view code;  // A stable identifier, for scripts.
  std::string message;
  std::string topic{};
  // The number of records of `topic` that the service would consume on its first start.
  std::optional<std::int64_t> first_start_record_count{};
  ErrorKind error_kind = ErrorKind::kConflict;  // For Level::kError; determines the exit code.
};

}  // namespace sidepost::check
