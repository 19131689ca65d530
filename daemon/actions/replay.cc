#include "actions/replay.h"

#include <fmt/format.h>

#include <cstdint>
#include <vector>

#include "actions/audit.h"
#include "actions/replay.sql.h"
#include "operations/filter.h"
#include "operations/format.h"
#include "operations/limits.h"

namespace sidepost::actions {
namespace {

Status CountSkippedDeadLetters(operations::Session& session, const operations::Filter& filter,
                               v1::ChangeResponse& response) {
  const postgres::Rows counts =
      SP_TRY(session.Run(filter.BuildStatement(sql::kCountOutcomeConflicts)));
  response.set_skipped(static_cast<std::uint32_t>(counts.front().GetInt("row_count")));
  if (response.skipped() > 0) {
    response.add_details(
        fmt::format("{} skipped, whose effects may exist; pass --redeliver to replay them",
                    operations::FormatCount(response.skipped(), "OUTCOME_CONFLICT dead letter")));
  }
  return {};
}

Status ReplayDeadLetters(operations::Session& session, const operations::Filter& filter,
                         bool can_redeliver, std::int32_t limit, v1::ChangeResponse& response) {
  // The count can be slow, so it runs before LockQueue(), which blocks intake.
  if (!can_redeliver) SP_TRY(CountSkippedDeadLetters(session, filter, response));
  if (!response.dry_run()) SP_TRY(LockQueue(session));
  const postgres::Rows selection = SP_TRY(
      session.Run(filter.BuildStatement(sql::kSelectReplayableDeadLetters, limit, can_redeliver)));
  const auto ids = selection.front().GetVector<std::int64_t>("dead_letter_ids");
  AddAffected(response, std::ssize(ids));
  response.set_more(selection.front().GetBool("has_more"));
  SetSummary(response, "replay", "replayed", operations::FormatCount(response.affected(), "event"));
  SP_TRY(AddDeadLetterTargets(session, ids, response));
  if (!response.dry_run() && !ids.empty()) SP_TRY(session.Query(sql::kReplayDeadLetters, ids));
  return {};
}

Status ReplayRetainedMessages(operations::Session& session, const operations::Filter& filter,
                              const v1::ReplayRequest& request, std::int32_t limit,
                              v1::ChangeResponse& response) {
  // The selection can be slow, so it runs before LockQueue(), which blocks intake.
  const std::int32_t handler_id =
      SP_TRY(operations::FindHandlerId(session, request.filter().handler()));
  const postgres::Rows selection = SP_TRY(session.Run(filter.BuildStatement(
      sql::kSelectRetainedMessages, handler_id, request.after(), limit + 1, request.redeliver())));
  const postgres::Column seq_column = selection.GetColumn("seq");
  std::vector<std::int64_t> seqs;
  for (const postgres::Row& row : selection) seqs.push_back(row.GetInt(seq_column));
  if (std::ssize(seqs) > limit) {
    seqs.pop_back();
    response.set_more(true);
    response.set_next_after(seqs.back());
  }
  if (!response.dry_run() && !seqs.empty()) {
    SP_TRY(LockQueue(session));
    const postgres::Rows rechecked =
        SP_TRY(session.Query(sql::kRecheckRetainedMessages, handler_id, seqs));
    seqs = rechecked.front().GetVector<std::int64_t>("seqs");
    SP_TRY(session.Query(sql::kRequeueMessages, handler_id, seqs));
  }
  AddAffected(response, std::ssize(seqs));
  SetSummary(response, "replay", "replayed",
             operations::FormatCount(response.affected(), "retained message"));
  return {};
}

}  // namespace

Status AddDeadLetterTargets(operations::Session& session, const std::vector<std::int64_t>& ids,
                            v1::ChangeResponse& response) {
  const postgres::Rows counts = SP_TRY(session.Query(sql::kCountDeadLettersByTarget, ids));
  for (const postgres::Row& row : counts) {
    response.add_details(fmt::format("{} {}", row.GetInt("row_count"), row.GetText("target")));
  }
  return {};
}

Result<v1::ChangeResponse> ReplayMessages(operations::Session& session,
                                          const v1::ReplayRequest& request) {
  const auto filter =
      SP_TRY(request.retained()
                 ? operations::Filter::Parse(request.filter(), "a retained replay", {"reason"})
                 : operations::Filter::Parse(request.filter(), "replay"));
  const std::int32_t limit = SP_TRY(operations::ResolveChangeLimit(request.max()));
  if (request.retained() && request.filter().handler().empty()) {
    return MakeError(ErrorKind::kInvalid, "a retained replay needs a handler");
  }
  if (!request.retained() && request.after() != 0) {
    return MakeError(ErrorKind::kInvalid, "after={} requires a retained replay; set retained",
                     request.after());
  }
  const auto change = [&](v1::ChangeResponse& response) -> Status {
    SP_TRY(filter.ValidateReferences(session));
    if (request.retained()) {
      return ReplayRetainedMessages(session, filter, request, limit, response);
    }
    // ValidateReferences() accepts a retired handler, whose dead letters cannot be replayed.
    if (!request.filter().handler().empty()) {
      SP_TRY(operations::FindHandlerId(session, request.filter().handler()));
    }
    return ReplayDeadLetters(session, filter, request.redeliver(), limit, response);
  };
  return RunAuditedChange(session, "replay", request, request.intent(), change);
}

}  // namespace sidepost::actions
