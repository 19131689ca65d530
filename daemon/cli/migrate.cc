#include <fmt/core.h>

#include <cstdio>
#include <functional>
#include <string>
#include <thread>

#include "actions/finalize.h"
#include "cli/change.h"
#include "cli/commands.h"
#include "declarations/registry.h"
#include "migration/connection_options.h"
#include "migration/index_builder.h"
#include "migration/migrator.h"
#include "migration/upgrade_state.h"
#include "migration/versions.h"
#include "telemetry/log.h"

namespace sidepost::cli {
namespace {

// Repeats `attempt` while it fails with kUnavailable and the server is reachable, as it does while
// an open transaction keeps it from locking a table.
Status RetryWhileLocked(postgres::Connection& database, const std::function<Status()>& attempt) {
  while (true) {
    Status status = attempt();
    if (status || status.error().kind != ErrorKind::kUnavailable) return status;
    SP_TRY(database.Connect());
    telemetry::LogWarning("{}; retrying", status.error().message);
  }
}

// Returns the summary to print.
Result<std::string> ExpandSchema(postgres::Connection& database, const config::Topology& topology,
                                 const migration::MigrationOptions& options) {
  const bool needs_migration =
      SP_TRY(migration::ReadUpgradeState(database, topology)).needs_migration;
  SP_TRY(RetryWhileLocked(database,
                          [&] { return migration::RunMigration(database, topology, options); }));
  SP_TRY(RetryWhileLocked(database, [&]() -> Status {
    while (!SP_TRY(migration::BuildPendingIndexes(topology, {}))) {
      std::this_thread::sleep_for(std::chrono::seconds(1));  // Another session is building one.
    }
    return {};
  }));
  const int version = SP_TRY(migration::ReadUpgradeState(database, topology)).version;
  std::string summary = fmt::format(
      "schema {} {}; routes registered: {}, handlers: {}\n", topology.postgres.schema,
      needs_migration ? fmt::format("migrated to version {}", version) : "is up to date",
      topology.publish.size(), topology.handlers.size());
  for (const std::string& role : options.application_roles) {
    summary += fmt::format("role {} may publish and ack\n", role);
  }
  return summary;
}

Status PrintMigration(const config::Topology& topology, migration::MigrationOptions options) {
  options.max_attempts = std::nullopt;
  const std::string sql = SP_TRY(migration::BuildMigrationSql(topology, options));
  fmt::print(
      "-- Sets up or upgrades Sidepost's schema {}, and registers the topology file.\n"
      "-- This is one statement. It applies only what is missing, so it can be run again.\n{}",
      topology.postgres.schema,
      postgres::SubstituteSchema(sql, migration::GetSchemaNames(topology)));
  return {};
}

}  // namespace

void AddMigrateCommand(Command& root) {
  Command command = root.AddSubcommand(
      "migrate", "Set up or upgrade the schema, and register routes and handlers");
  const auto& should_finalize = command.AddFlag(
      "--finalize", "Also drop what only the previous release uses, which prevents a rollback");
  const auto& should_print =
      command.AddFlag("--print", "Write the SQL for your own tool; do not connect");
  const auto& from_version = command.AddIntegerOption(
      "--from", "With --print: omit the migrations up to this schema version");
  const auto& roles =
      command.AddRepeatedOption("--grant", "Let this role publish and ack, and nothing else");
  const ChangeOptions change_options(command);
  command.SetTopologyAction([&, change_options](const config::Topology& topology) -> Status {
    if (from_version && !should_print)
      return MakeError(ErrorKind::kInvalid, "--from requires --print");
    if (from_version.value_or(0) < 0 || from_version > migration::kFinalizedVersion) {
      return MakeError(ErrorKind::kInvalid, "--from {}: expected a schema version from 0 to {}",
                       *from_version, migration::kFinalizedVersion);
    }
    if (change_options.IsAnyGiven() && (should_print || !should_finalize)) {
      return MakeError(ErrorKind::kInvalid,
                       "--dry-run, --by, --why and --json require --finalize, without --print");
    }
    migration::MigrationOptions options{
        .from_version = static_cast<int>(from_version.value_or(0)),
        .application_roles = roles,
        .final_statements = declarations::BuildRegistrationSql(topology)};
    if (should_print) {
      if (should_finalize) options.finalize_mode = migration::FinalizeMode::kAlways;
      return PrintMigration(topology, options);
    }

    postgres::Options connection_options = migration::BuildConnectionOptions(topology, "migrate");
    connection_options.timeout = std::chrono::hours(1);
    postgres::Connection database(std::move(connection_options));
    if (!change_options.is_dry_run()) {
      // With --finalize, stdout has only the action's response, which may be JSON.
      fmt::print(should_finalize ? stderr : stdout, "{}",
                 SP_TRY(ExpandSchema(database, topology, options)));
    }
    if (!should_finalize) return {};
    return RetryWhileLocked(
        database, [&] { return change_options.RunAction(topology, actions::FinalizeSchema); });
  });
}

}  // namespace sidepost::cli
