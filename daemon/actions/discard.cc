#include "actions/discard.h"

#include <cstdint>
#include <vector>

#include "actions/audit.h"
#include "actions/discard.sql.h"
#include "actions/replay.h"
#include "operations/filter.h"
#include "operations/format.h"
#include "operations/limits.h"

namespace sidepost::actions {

Result<v1::ChangeResponse> DiscardDeadLetters(operations::Session& session,
                                              const v1::DiscardDeadLettersRequest& request) {
  const auto filter = SP_TRY(operations::Filter::Parse(request.filter(), "discard"));
  const std::int32_t limit = SP_TRY(operations::ResolveChangeLimit(request.max()));
  if (request.filter().ByteSizeLong() == 0) {
    return MakeError(ErrorKind::kInvalid,
                     "discard needs a filter, such as a handler, a reason or an id; `--to now` "
                     "matches every dead letter");
  }
  const auto change = [&](v1::ChangeResponse& response) -> Status {
    SP_TRY(filter.ValidateReferences(session));
    // A replay holds this lock too, so a dead letter is either replayed or discarded.
    if (!response.dry_run()) SP_TRY(LockQueue(session));
    const postgres::Rows selection =
        SP_TRY(session.Run(filter.BuildStatement(sql::kSelectPendingDeadLetters, limit + 1)));
    auto ids = selection.front().GetVector<std::int64_t>("dead_letter_ids");
    response.set_more(std::ssize(ids) > limit);
    if (response.more()) ids.pop_back();
    AddAffected(response, std::ssize(ids));
    SetSummary(response, "discard", "discarded",
               operations::FormatCount(response.affected(), "dead letter"));
    SP_TRY(AddDeadLetterTargets(session, ids, response));
    if (!response.dry_run()) SP_TRY(session.Query(sql::kDiscardDeadLetters, ids));
    return {};
  };
  return RunAuditedChange(session, "discard", request, request.intent(), change);
}

}  // namespace sidepost::actions
