#include "migration/upgrade_state.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/version.h"
#include "migration/function_installer.h"
#include "migration/upgrade_state.sql.h"
#include "migration/versions.h"

namespace sidepost::migration {
namespace {

Status CheckVersionRow(const postgres::Row& row, std::string_view schema) {
  if (row.GetBool("requires_later_release")) {
    return MakeError(ErrorKind::kConflict,
                     "schema {} is at version {}, too new for this release ({}); upgrade Sidepost "
                     "to {} or later",
                     schema, row.GetInt("version"), kVersion,
                     ToPrintable(row.GetText("oldest_release")));
  }
  if (!row.IsNull("mismatched_version")) {
    return MakeError(ErrorKind::kConflict,
                     "migration {} of schema {} has a different checksum in this build; run the "
                     "build that migrated it",
                     row.GetInt("mismatched_version"), schema);
  }
  return {};
}

}  // namespace

Result<UpgradeState> ReadUpgradeState(postgres::Connection& database,
                                      const config::Topology& topology) {
  const std::string& schema = topology.postgres.schema;
  const postgres::Rows catalog = SP_TRY(database.Query(sql::kReadCatalog));
  if (!catalog.front().GetBool("has_tables")) return UpgradeState{};

  const postgres::Rows service = SP_TRY(database.Query(sql::kReadService, GetRevision()));
  if (const auto name = service.front().GetRaw("service"); name && *name != topology.service) {
    return MakeError(ErrorKind::kConflict,
                     "schema {} belongs to the service {}, not {}; give each service its own "
                     "postgres.schema or database",
                     schema, ToPrintable(*name), topology.service);
  }
  UpgradeState state{
      .version = 1,
      .other_release_replicas = service.front().GetVector<std::string>("other_release_replicas")};
  if (!catalog.front().GetBool("has_version_view")) return state;

  const postgres::Rows versions =
      SP_TRY(database.Query(sql::kReadVersion, kVersion, ListChecksums()));
  const postgres::Row row = versions.front();
  SP_TRY(CheckVersionRow(row, schema));
  const auto revisions = catalog.front().GetVector<std::string>("revisions");
  state.version = row.Get<int>("version");
  state.can_run =
      state.version >= kExpandedVersion && std::ranges::count(revisions, GetRevision()) > 0;
  state.needs_migration =
      !state.can_run || row.GetBool("has_earlier_api") || service.front().GetBool("is_empty");
  state.has_later_release = row.GetBool("has_later_api");
  state.is_finalized = state.can_run && state.version == kFinalizedVersion && revisions.size() == 1;
  return state;
}

Status CheckSchema(postgres::Connection& database, const config::Topology& topology) {
  const UpgradeState state = SP_TRY(ReadUpgradeState(database, topology));
  if (state.can_run) return {};
  std::string cause = fmt::format("lacks the functions of release {}", kVersion);
  if (state.version == 0) {
    cause = "is not set up";
  } else if (state.version < kExpandedVersion) {
    cause = fmt::format("is at version {}, and release {} needs version {}", state.version,
                        kVersion, kExpandedVersion);
  }
  return MakeError(ErrorKind::kConflict, "schema {} {}; run `sidepost migrate`",
                   topology.postgres.schema, cause);
}

}  // namespace sidepost::migration
