#pragma once

#include <filesystem>
#include <string_view>

#include "base/result.h"
#include "config/topology.h"

namespace sidepost::config {

// Reads and validates a topology file. The error has one line per validation error, in the form
// `orders.yaml:14: handlers.mark-paid.ack_timout: unknown key; did you mean ack_timeout?`, and
// never quotes a value that could be a secret.
Result<Topology> Load(const std::filesystem::path& path);

// Like Load(), for `text` in memory. `path` is the file name in errors, and relative paths are
// resolved against its directory.
Result<Topology> Parse(std::string_view text, const std::filesystem::path& path);

}  // namespace sidepost::config
