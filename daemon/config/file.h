#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include "base/result.h"

namespace sidepost::config {

// The size limit of a topology file, and of each file that it references.
inline constexpr std::size_t kMaxFileBytes = 1024UL * 1024;

// Returns the content of a file or a pipe. An error names `path` and the cause.
Result<std::string> ReadFile(const std::filesystem::path& path,
                             std::size_t max_bytes = kMaxFileBytes);

}  // namespace sidepost::config
