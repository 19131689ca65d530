#include "actions/audit.h"

#include <fmt/format.h>

#include "actions/audit.sql.h"
#include "operations/json.h"
#include "operations/limits.h"

namespace sidepost::actions {

Result<v1::ChangeResponse> RunAuditedChange(operations::Session& session,
                                            std::string_view action_name,
                                            const google::protobuf::Message& request,
                                            const v1::Intent& intent,
                                            const ChangeFunction& change) {
  SP_TRY(operations::ValidateText("by", intent.by(), 255));
  SP_TRY(operations::ValidateText("why", intent.why(), 4096));
  v1::ChangeResponse response;
  response.set_dry_run(intent.dry_run());
  SP_TRY(session.RunTransaction([&]() -> Status {
    SP_TRY(change(response));
    const postgres::Rows inserted = SP_TRY(session.Query(
        sql::kInsertAuditRow, action_name, operations::ToCompactJson(request), intent.dry_run(),
        intent.by(), intent.why(), std::int64_t{response.affected()}));
    response.set_audit_id(inserted.front().GetInt("id"));
    return {};
  }));
  return response;
}

Status RunNextChangeBatch(operations::Session& session, v1::ChangeResponse& response,
                          const std::function<Status()>& change_batch) {
  session.ReportProgress(response.affected());
  return session.RunTransaction([&]() -> Status {
    SP_TRY(change_batch());
    SP_TRY(session.Query(sql::kUpdateAffectedCount, response.audit_id(),
                         std::int64_t{response.affected()}));
    return {};
  });
}

Status LockQueue(operations::Session& session) {
  SP_TRY(session.Query(sql::kLockQueue));
  return {};
}

void SetSummary(v1::ChangeResponse& response, std::string_view verb, std::string_view past_tense,
                std::string_view object) {
  response.set_summary(response.dry_run() ? fmt::format("would {} {}", verb, object)
                                          : fmt::format("{} {}", past_tense, object));
}

void AddAffected(v1::ChangeResponse& response, std::int64_t count) {
  response.set_affected(response.affected() + static_cast<std::uint32_t>(count));
}

}  // namespace sidepost::actions
