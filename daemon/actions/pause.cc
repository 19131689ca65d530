#include "actions/pause.h"

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "actions/audit.h"
#include "actions/pause.sql.h"
#include "operations/filter.h"

namespace sidepost::actions {
namespace {

Result<v1::ChangeResponse> SetPaused(operations::Session& session, const v1::PauseRequest& request,
                                     bool paused) {
  const std::string_view action_name = paused ? "pause" : "resume";
  if (request.outbox() != request.handler().empty()) {
    return MakeError(ErrorKind::kInvalid, "{} needs either a handler or the outbox", action_name);
  }
  const auto change = [&](v1::ChangeResponse& response) -> Status {
    std::optional<std::int32_t> handler_id;
    if (!request.outbox()) {
      handler_id = SP_TRY(operations::FindHandlerId(session, request.handler()));
    }
    const std::string target = handler_id ? "handler " + request.handler() : "the outbox";
    const postgres::Rows state = SP_TRY(session.Query(sql::kIsPaused, handler_id));
    const auto was_paused = state.front().GetOptional<bool>("is_paused");
    if (!was_paused) {
      return MakeError(ErrorKind::kConflict, "no service is registered; run `sidepost migrate`");
    }
    if (*was_paused == paused) {
      response.set_summary(fmt::format("{} is {} paused", target, paused ? "already" : "not"));
      return {};
    }
    if (!response.dry_run()) SP_TRY(session.Query(sql::kSetPaused, handler_id, paused));
    AddAffected(response, 1);
    SetSummary(response, action_name, paused ? "paused" : "resumed", target);
    return {};
  };
  return RunAuditedChange(session, action_name, request, request.intent(), change);
}

}  // namespace

Result<v1::ChangeResponse> PauseTarget(operations::Session& session,
                                       const v1::PauseRequest& request) {
  return SetPaused(session, request, true);
}

Result<v1::ChangeResponse> ResumeTarget(operations::Session& session,
                                        const v1::PauseRequest& request) {
  return SetPaused(session, request, false);
}

}  // namespace sidepost::actions
