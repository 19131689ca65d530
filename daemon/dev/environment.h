#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/result.h"
#include "config/topology.h"
#include "dev/temporary_postgres.h"
#include "kafka/mock_cluster.h"

namespace sidepost::dev {

// The temporary servers of `sidepost dev`, and a topology that uses them. Destroying it stops the
// servers and deletes their data.
struct Environment {
  std::unique_ptr<TemporaryPostgres> postgres;
  std::optional<kafka::MockCluster> mock_cluster;  // Unset if external brokers are used.
  config::Topology topology;
  std::string topology_path;
  bool uses_starter_topology = false;
  // True if postgres.url in the file does not resolve to `postgres`, so that other commands that
  // load the file would connect to a different database.
  bool file_names_another_database = false;
};

// Starts the servers, sets DATABASE_URL and KAFKA_BROKERS in this process, and loads the file at
// `topology_path`, or a generated starter topology if that is unset. The servers that the file
// names are replaced and never contacted. With `external_brokers`, no mock cluster is started.
Result<Environment> StartEnvironment(const std::optional<std::string>& topology_path,
                                     const std::optional<std::string>& external_brokers);

}  // namespace sidepost::dev
