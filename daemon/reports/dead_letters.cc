#include "reports/dead_letters.h"

#include <cstdint>
#include <string>

#include "operations/filter.h"
#include "operations/limits.h"
#include "operations/proto_fields.h"
#include "reports/dead_letters.sql.h"

namespace sidepost::reports {

Result<v1::ListDeadLettersResponse> ListDeadLetters(operations::Session& session,
                                                    const v1::DeadLettersRequest& request) {
  const auto filter = SP_TRY(operations::Filter::Parse(request.filter(), "dead-letters"));
  const std::int32_t limit = SP_TRY(operations::ResolvePageSize(request.limit()));
  const auto before_id = SP_TRY(operations::ParsePageToken(request.page_token()));
  const postgres::Statement statement =
      filter.BuildStatement(sql::kListDeadLetters, request.pending(), before_id, limit + 1);
  v1::ListDeadLettersResponse response;
  auto& rows = *response.mutable_dead_letters();
  SP_TRY(session.RunTransaction([&]() -> Status {
    SP_TRY(filter.ValidateReferences(session));
    operations::AppendRowsToProto(SP_TRY(session.Run(statement)), rows);
    return {};
  }));
  if (rows.size() > limit) {
    rows.RemoveLast();
    response.set_next_page_token(std::to_string(rows.rbegin()->dead_letter()));
  }
  return response;
}

Result<v1::SummarizeDeadLettersResponse> SummarizeDeadLetters(
    operations::Session& session, const v1::DeadLettersRequest& request) {
  const auto filter = SP_TRY(operations::Filter::Parse(request.filter(), "dead-letters"));
  const postgres::Statement statement =
      filter.BuildStatement(sql::kSummarizeDeadLetters, request.pending());
  v1::SummarizeDeadLettersResponse response;
  SP_TRY(session.RunTransaction([&]() -> Status {
    SP_TRY(filter.ValidateReferences(session));
    // A summary usually aggregates the whole table.
    SP_TRY(session.Query(sql::kEnableSequentialScans));
    operations::AppendRowsToProto(SP_TRY(session.Run(statement)), *response.mutable_groups());
    return {};
  }));
  return response;
}

}  // namespace sidepost::reports
