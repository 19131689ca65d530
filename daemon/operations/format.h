#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace sidepost::operations {

// Returns "1 message" or "3 messages" for the `noun` "message".
inline std::string FormatCount(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace sidepost::operations
