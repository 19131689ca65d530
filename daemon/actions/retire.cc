// Retire has three steps: stop queueing for the handler, delete its queue in batches, and delete
// its row. So after an interruption `status` still lists the handler, and retire can be run again.

#include "actions/retire.h"

#include <fmt/format.h>

#include <cstdint>
#include <string>

#include "actions/audit.h"
#include "actions/retire.sql.h"
#include "base/text.h"
#include "operations/filter.h"
#include "operations/format.h"

namespace sidepost::actions {
namespace {

constexpr std::int32_t kRetireBatchRows = 20'000;

// Fails if a live replica declares the handler. The registry lock blocks new declarations until the
// transaction ends.
Status CheckUndeclared(operations::Session& session, const std::string& name) {
  SP_TRY(session.Query(sql::kLockRegistry));
  const postgres::Rows rows = SP_TRY(session.Query(sql::kListDeclaringHosts, name));
  const auto hosts = rows.front().GetRaw("hosts");
  if (!hosts) return {};
  return MakeError(
      ErrorKind::kConflict,
      "handler {} is declared by a live replica (on {}); remove it from the topology file "
      "and deploy that first",
      name, ToPrintable(*hosts, 200));
}

Result<std::int64_t> CountQueueRows(operations::Session& session, std::int32_t handler_id) {
  return SP_TRY(session.Query(sql::kCountQueueRows, handler_id)).front().GetInt("row_count");
}

Status DeleteQueueAndHandler(operations::Session& session, const std::string& name,
                             std::int32_t handler_id, v1::ChangeResponse& response) {
  std::int64_t last_position = 0;
  for (std::int64_t deleted_count = kRetireBatchRows; deleted_count == kRetireBatchRows;) {
    SP_TRY(RunNextChangeBatch(session, response, [&]() -> Status {
      SP_TRY(CheckUndeclared(session, name));
      const postgres::Rows batch = SP_TRY(
          session.Query(sql::kDeleteQueueBatch, handler_id, last_position, kRetireBatchRows));
      deleted_count = batch.front().GetInt("deleted_count");
      last_position = batch.front().GetInt("last_position");
      AddAffected(response, deleted_count);
      return {};
    }));
  }
  return RunNextChangeBatch(session, response, [&]() -> Status {
    SP_TRY(LockQueue(session));
    SP_TRY(CheckUndeclared(session, name));
    response.set_busy(static_cast<std::uint32_t>(SP_TRY(CountQueueRows(session, handler_id))));
    if (response.busy() == 0) SP_TRY(session.Query(sql::kDeleteHandler, handler_id));
    return {};
  });
}

}  // namespace

Result<v1::ChangeResponse> RetireHandler(operations::Session& session,
                                         const v1::RetireRequest& request) {
  const std::string& name = request.handler();
  if (name.empty()) return MakeError(ErrorKind::kInvalid, "retire needs a handler");
  std::int32_t handler_id = 0;
  const auto start_retire = [&](v1::ChangeResponse& initial_response) -> Status {
    handler_id = SP_TRY(operations::FindHandlerId(session, name));
    if (initial_response.dry_run()) {
      AddAffected(initial_response, SP_TRY(CountQueueRows(session, handler_id)));
      return CheckUndeclared(session, name);
    }
    SP_TRY(LockQueue(session));
    SP_TRY(CheckUndeclared(session, name));
    SP_TRY(session.Query(sql::kUndeclareHandler, handler_id, name));
    return {};
  };
  v1::ChangeResponse response =
      SP_TRY(RunAuditedChange(session, "retire", request, request.intent(), start_retire));
  if (!response.dry_run()) SP_TRY(DeleteQueueAndHandler(session, name, handler_id, response));
  SetSummary(response, "retire", response.busy() == 0 ? "retired" : "began to retire",
             fmt::format("handler {}, dropping {}", name,
                         operations::FormatCount(response.affected(), "unfinished message")));
  return response;
}

}  // namespace sidepost::actions
