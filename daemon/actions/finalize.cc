#include "actions/finalize.h"

#include <fmt/core.h>
#include <google/protobuf/empty.pb.h>

#include <string>

#include "actions/audit.h"
#include "migration/migrator.h"
#include "migration/upgrade_state.h"

namespace sidepost::actions {

Result<v1::ChangeResponse> FinalizeSchema(operations::Session& session, const v1::Intent& intent) {
  const config::Topology& topology = session.topology();
  const auto change = [&](v1::ChangeResponse& response) -> Status {
    const std::string schema = fmt::format("schema {}", topology.postgres.schema);
    if (SP_TRY(migration::ReadUpgradeState(session.connection(), topology)).is_finalized) {
      response.set_summary(schema + " is already finalized");
      return {};
    }
    SP_TRY(migration::RunMigration(
        session.connection(), topology,
        {.finalize_mode = response.dry_run() ? migration::FinalizeMode::kCheckOnly
                                             : migration::FinalizeMode::kAlways}));
    AddAffected(response, 1);
    SetSummary(response, "finalize", "finalized", schema);
    return {};
  };
  return RunAuditedChange(session, "finalize", google::protobuf::Empty(), intent, change);
}

}  // namespace sidepost::actions
