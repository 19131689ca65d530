#include "migration/migrator.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <limits>
#include <string_view>

#include "base/text.h"
#include "base/version.h"
#include "migration/function_installer.h"
#include "migration/migrator.sql.h"
#include "migration/versions.h"
#include "postgres/sql_text.h"

namespace sidepost::migration {
namespace {

constexpr std::size_t kMaxRoleNameBytes = 63;

// Fills in a template of migrator.sql, and leaves its `{schema}` placeholders in place.
template <typename... NamedArgs>
std::string FormatSql(std::string_view sql_template, const NamedArgs&... args) {
  return fmt::format(fmt::runtime(sql_template), fmt::arg("schema", "{schema}"), args...);
}

std::string BuildLockSql(const Migration& migration) {
  if (migration.locked_tables.empty()) return "";
  return FormatSql(
      sql::kLockTables,
      fmt::arg("tables",
               fmt::format("'sidepost.{}'", fmt::join(migration.locked_tables, "', 'sidepost."))));
}

// Applies the migrations after `after_version`, up to `last_version`.
std::string BuildVersionStepsSql(int after_version, int last_version) {
  std::string text;
  for (const Migration& migration : ListMigrations()) {
    if (migration.version <= after_version || migration.version > last_version) continue;
    const auto version = fmt::arg("version", migration.version);
    text += FormatSql(sql::kApplyMigration, version, fmt::arg("sql", migration.sql),
                      fmt::arg("lock_tables", BuildLockSql(migration)));
    if (migration.version == last_version) {
      text += FormatSql(sql::kRecordVersion, version,
                        fmt::arg("oldest_release", migration.oldest_release));
    }
  }
  return text;
}

std::string BuildExpandSql(int from_version) {
  std::string text = BuildVersionStepsSql(from_version, kExpandedVersion);
  for (const ConcurrentIndex& index : ListConcurrentIndexes()) {
    text += FormatSql(sql::kCreateIndexInline, fmt::arg("name", index.name),
                      fmt::arg("table", index.table), fmt::arg("definition", index.definition));
  }
  return text + BuildInstallFunctionsSql();
}

std::string BuildFinalizeSql(FinalizeMode mode) {
  const std::string steps = mode == FinalizeMode::kCheckOnly
                                ? ""
                                : BuildVersionStepsSql(kExpandedVersion, kFinalizedVersion) +
                                      BuildDropOtherRevisionsSql();
  return FormatSql(sql::kFinalize, fmt::arg("version", kFinalizedVersion),
                   fmt::arg("should_finalize", mode != FinalizeMode::kIfNew),
                   fmt::arg("revision", GetRevision()), fmt::arg("steps", steps));
}

std::string BuildHistorySql() {
  return FormatSql(
      sql::kRecordHistory,
      fmt::arg("checksums", fmt::format("'{}'", fmt::join(ListChecksums(), "',\n  '"))));
}

Result<std::string> BuildGrantsSql(const std::vector<std::string>& roles) {
  std::string text(sql::kGrantNewObjects);
  for (const std::string& role : roles) {
    if (role.empty() || role.size() > kMaxRoleNameBytes || ToPrintable(role) != role) {
      return MakeError(ErrorKind::kInvalid, "--grant: a role name has 1 to {} printable bytes",
                       kMaxRoleNameBytes);
    }
    text += FormatSql(sql::kGrantRole, fmt::arg("role", postgres::QuoteLiteral(role)));
  }
  return text;
}

}  // namespace

Result<std::string> BuildMigrationSql(const config::Topology& topology,
                                      const MigrationOptions& options) {
  const std::string grants = SP_TRY(BuildGrantsSql(options.application_roles));
  const std::string steps = BuildExpandSql(options.from_version) +
                            BuildFinalizeSql(options.finalize_mode) + BuildHistorySql() + grants +
                            options.final_statements;
  return FormatSql(
      sql::kMigrate, fmt::arg("service", postgres::QuoteLiteral(topology.service)),
      fmt::arg("release", kVersion), fmt::arg("from_version", options.from_version),
      fmt::arg("finalized_version", kFinalizedVersion), fmt::arg("steps", steps),
      fmt::arg("max_attempts", options.max_attempts.value_or(std::numeric_limits<int>::max())));
}

Status RunMigration(postgres::Connection& database, const config::Topology& topology,
                    const MigrationOptions& options) {
  SP_TRY(database.Query(SP_TRY(BuildMigrationSql(topology, options))));
  return {};
}

}  // namespace sidepost::migration
