#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "check/finding.h"
#include "config/topology.h"

namespace sidepost::check {

struct Options {
  bool connect = false;  // Also checks Postgres, Kafka and the topics.
  bool strict = false;   // A warning fails the check.
};

struct Report {
  std::vector<config::Topology> services;  // Empty if any file is invalid.
  std::vector<Finding> findings;
  Status status;
};

// Validates the topology files at `paths`, and compares them with each other. If any file is
// invalid, the report has one finding for each validation error of each file, and no other.
Report CheckTopologyFiles(std::span<const std::string> paths, const Options& options);

}  // namespace sidepost::check
