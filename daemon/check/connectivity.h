#pragma once

#include <vector>

#include "check/finding.h"
#include "config/topology.h"

namespace sidepost::check {

// Connects to Postgres and Kafka, and checks the schema and the topics. Read-only; it does not join
// the consumer group.
std::vector<Finding> CheckConnectivity(const config::Topology& topology);

}  // namespace sidepost::check
