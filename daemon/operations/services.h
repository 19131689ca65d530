#pragma once

#include <span>

#include "base/result.h"
#include "config/topology.h"

namespace sidepost::operations {

// Fails if two topologies have the same postgres.url and schema, as happens when several files use
// ${DATABASE_URL}.
Status ValidateDistinctServices(std::span<const config::Topology> services);

}  // namespace sidepost::operations
