#include "reports/audit_log.h"

#include <cstdint>
#include <string>

#include "operations/limits.h"
#include "operations/proto_fields.h"
#include "reports/audit_log.sql.h"

namespace sidepost::reports {

Result<v1::ListReplaysResponse> ListAuditLog(operations::Session& session,
                                             const v1::ListReplaysRequest& request) {
  const std::int32_t limit = SP_TRY(operations::ResolvePageSize(request.limit()));
  const auto before_id = SP_TRY(operations::ParsePageToken(request.page_token()));
  v1::ListReplaysResponse response;
  auto& rows = *response.mutable_replays();
  SP_TRY(session.RunTransaction([&]() -> Status {
    operations::AppendRowsToProto(SP_TRY(session.Query(sql::kListAuditLog, before_id, limit + 1)),
                                  rows);
    return {};
  }));
  if (rows.size() > limit) {
    rows.RemoveLast();
    response.set_next_page_token(std::to_string(rows.rbegin()->id()));
  }
  return response;
}

}  // namespace sidepost::reports
