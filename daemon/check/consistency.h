#pragma once

// The checks that need only the topology files.

#include <span>
#include <vector>

#include "check/finding.h"
#include "config/topology.h"

namespace sidepost::check {

// Reports topics and event types that lack a publisher or a consumer, and settings that conflict
// between two of `services`.
std::vector<Finding> CompareServices(std::span<const config::Topology> services);

// Reports unused entries of `topics:` whose name is a likely typo for a topic that is used.
std::vector<Finding> FindMistypedTopics(const config::Topology& topology);

}  // namespace sidepost::check
