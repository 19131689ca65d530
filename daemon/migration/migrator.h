#pragma once

// Migrating is one DO statement that reads the schema's state and applies what is missing. A
// sidecar and `migrate` run it, and `migrate --print` writes it out, so all three behave alike.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "config/topology.h"
#include "postgres/connection.h"

namespace sidepost::migration {

enum class FinalizeMode : std::uint8_t {
  kIfNew,  // A new installation starts finalized; an upgrade is only expanded.
  kAlways,
  kCheckOnly,  // Fails where kAlways would be refused, and does not finalize.
};

struct MigrationOptions {
  FinalizeMode finalize_mode = FinalizeMode::kIfNew;
  // Omits the migrations up to this version; the statement fails on an older schema.
  int from_version = 0;
  // Roles that get the privileges to publish and ack.
  std::vector<std::string> application_roles{};
  // PL/pgSQL to run last, in the same transaction.
  std::string final_statements{};
  // After each failed attempt to lock the tables the statement sleeps 1 s, and after this many it
  // fails with kUnavailable. Unset: unlimited.
  std::optional<int> max_attempts = 1;
};

// The statement, with the placeholders of postgres/sql_text.h.
Result<std::string> BuildMigrationSql(const config::Topology& topology,
                                      const MigrationOptions& options);

// Runs the statement. Many processes may call it at once.
Status RunMigration(postgres::Connection& database, const config::Topology& topology,
                    const MigrationOptions& options = {});

}  // namespace sidepost::migration
