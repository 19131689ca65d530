#pragma once

// Reads how far the schema has been migrated, and decides whether this release can run on it.

#include <string>
#include <vector>

#include "base/result.h"
#include "config/topology.h"
#include "postgres/connection.h"

namespace sidepost::migration {

struct UpgradeState {
  int version = 0;  // 0 if the schema has no Sidepost tables.
  // True if the expand step or this release's functions are missing, or if the schema is empty and
  // can be finalized like a new installation.
  bool needs_migration = true;
  // True if this release's functions are installed, on a version that it supports.
  bool can_run = false;
  // True once nothing is left that only another release uses.
  bool is_finalized = false;
  // True if a later release has migrated the schema. Only that release can finalize it.
  bool has_later_release = false;
  // `host (version)` of each live replica that runs another release.
  std::vector<std::string> other_release_replicas;

  [[nodiscard]] bool IsFinalizeDue() const {
    return can_run && !is_finalized && !has_later_release && other_release_replicas.empty();
  }
};

// Fails with kConflict if migrating cannot make the schema usable: it belongs to another service,
// requires a later release, or was created by migrations that differ from this release's.
Result<UpgradeState> ReadUpgradeState(postgres::Connection& database,
                                      const config::Topology& topology);

// Succeeds if this release can run on the schema as it is.
Status CheckSchema(postgres::Connection& database, const config::Topology& topology);

}  // namespace sidepost::migration
