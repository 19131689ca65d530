#pragma once

// Builds the indexes of ListConcurrentIndexes() without blocking writers.

#include <functional>
#include <string>
#include <vector>

#include "base/result.h"
#include "config/topology.h"
#include "postgres/connection.h"

namespace sidepost::migration {

// The names of those that are missing or invalid.
Result<std::vector<std::string>> ListPendingIndexes(postgres::Connection& database);

// Builds each pending index on a connection of its own, with no timeout, after dropping an invalid
// one. It skips an index whose table another session is indexing, and returns whether none is still
// pending. When `should_wait` returns false it disconnects, and the server continues the build.
Result<bool> BuildPendingIndexes(const config::Topology& topology,
                                 const std::function<bool()>& should_wait);

}  // namespace sidepost::migration
