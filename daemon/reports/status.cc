#include "reports/status.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "migration/index_builder.h"
#include "migration/upgrade_state.h"
#include "operations/proto_fields.h"
#include "reports/diagnosis.h"
#include "reports/status.sql.h"

namespace sidepost::reports {
namespace {

constexpr std::int32_t kMaxHeldKeysPerTarget = 20;
constexpr std::int64_t kConnectionWarningPercent = 90;

// Only the delivering replica knows a delivery's deadline, so this compares the age of the ack's
// transaction with the handler's ack_timeout.
Status FindOverdueAcks(operations::Session& session, v1::StatusResponse& status) {
  const auto& handlers = session.topology().handlers;
  Duration min_ack_timeout = config::HandlerSettings().ack_timeout;
  for (const auto& [name, settings] : handlers)
    min_ack_timeout = std::min(min_ack_timeout, settings.ack_timeout);

  const postgres::Rows backends = SP_TRY(session.Query(sql::kListOpenAcks, min_ack_timeout));
  for (const postgres::Row& backend : backends) {
    v1::OverdueAck ack;
    operations::CopyRowToProto(backend, ack);
    const auto handler = handlers.find(ack.handler());
    const Duration timeout =
        handler == handlers.end() ? min_ack_timeout : handler->second.ack_timeout;
    if (operations::ToDuration(ack.transaction_age()) > timeout)
      *status.add_overdue_acks() = std::move(ack);
  }
  return {};
}

Status CheckConnectionUsage(operations::Session& session, v1::StatusResponse& status) {
  const postgres::Rows rows = SP_TRY(session.Query(sql::kGetConnectionUsage));
  const std::int64_t connection_count = rows.front().GetInt("connection_count");
  const std::int64_t max_connections = rows.front().GetInt("max_connections");
  const std::int64_t usable_count = max_connections - rows.front().GetInt("reserved_count");
  if (connection_count * 100 >= usable_count * kConnectionWarningPercent) {
    status.add_problems(
        fmt::format("{} of {} Postgres connections are in use (max_connections={}); raise "
                    "max_connections, run fewer replicas, or use PgBouncer",
                    connection_count, usable_count, max_connections));
  }
  return {};
}

Status ReadSchemaStatus(operations::Session& session, v1::SchemaStatus& schema) {
  const auto state = SP_TRY(migration::ReadUpgradeState(session.connection(), session.topology()));
  schema.set_version(static_cast<std::uint32_t>(state.version));
  schema.set_finalized(state.is_finalized);
  schema.set_finalize_due(state.IsFinalizeDue());
  for (const std::string& replica : state.other_release_replicas) {
    schema.add_other_release_replicas(replica);
  }
  for (const std::string& index : SP_TRY(migration::ListPendingIndexes(session.connection()))) {
    schema.add_pending_indexes(index);
  }
  return {};
}

}  // namespace

Result<v1::StatusResponse> GetStatus(operations::Session& session,
                                     const v1::StatusRequest& /*request*/) {
  v1::StatusResponse status;
  status.set_service(session.topology().service);
  SP_TRY(session.RunTransaction([&]() -> Status {
    operations::CopyRowToProto(SP_TRY(session.Query(sql::kGetServiceStatus)).front(), status);
    operations::AppendRowsToProto(SP_TRY(session.Query(sql::kListReplicas)),
                                  *status.mutable_replicas());
    operations::AppendRowsToProto(SP_TRY(session.Query(sql::kListTopicStatuses)),
                                  *status.mutable_outbox());
    operations::AppendRowsToProto(SP_TRY(session.Query(sql::kListHandlerStatuses)),
                                  *status.mutable_handlers());
    operations::AppendRowsToProto(SP_TRY(session.Query(sql::kListHeldKeys, kMaxHeldKeysPerTarget)),
                                  *status.mutable_held_keys());
    SP_TRY(ReadSchemaStatus(session, *status.mutable_schema()));
    SP_TRY(CheckConnectionUsage(session, status));
    return FindOverdueAcks(session, status);
  }));
  DiagnoseHealth(status);
  return status;
}

}  // namespace sidepost::reports
