#pragma once

// The operations of admin.proto. The Admin service and the console's API are generated from this
// table. To add one: declare its RPC in admin.proto, implement it in a file of reports/ or
// actions/, add its row here, and add its command in cli/.

#include <span>

#include "actions/discard.h"
#include "actions/erase.h"
#include "actions/held.h"
#include "actions/pause.h"
#include "actions/replay.h"
#include "actions/retire.h"
#include "actions/seek.h"
#include "base/result.h"
#include "operations/session.h"
#include "reports/audit_log.h"
#include "reports/dead_letters.h"
#include "reports/search.h"
#include "reports/show.h"
#include "reports/status.h"
#include "sidepost/v1/admin.pb.h"

// Expands ROW(rpc_name, console_path, Request, Response, function) for each operation. The console
// serves an operation at /api/<console_path>, and does not serve one whose console_path is empty.
// Each function validates its request before it changes anything.
#define SIDEPOST_FOR_EACH_OPERATION(ROW)                                                      \
  ROW(Status, "status", StatusRequest, StatusResponse, reports::GetStatus)                    \
  ROW(Search, "search", SearchRequest, SearchResponse, reports::SearchEntries)                \
  ROW(Show, "show", ShowRequest, ShowResponse, reports::ShowEntries)                          \
  ROW(ListDeadLetters, "dead-letters/list", DeadLettersRequest, ListDeadLettersResponse,      \
      reports::ListDeadLetters)                                                               \
  ROW(SummarizeDeadLetters, "dead-letters/summary", DeadLettersRequest,                       \
      SummarizeDeadLettersResponse, reports::SummarizeDeadLetters)                            \
  ROW(ListReplays, "replays", ListReplaysRequest, ListReplaysResponse, reports::ListAuditLog) \
  ROW(Replay, "replay", ReplayRequest, ChangeResponse, actions::ReplayMessages)               \
  ROW(DiscardDeadLetters, "discard", DiscardDeadLettersRequest, ChangeResponse,               \
      actions::DiscardDeadLetters)                                                            \
  ROW(Pause, "pause", PauseRequest, ChangeResponse, actions::PauseTarget)                     \
  ROW(Resume, "resume", PauseRequest, ChangeResponse, actions::ResumeTarget)                  \
  ROW(Retry, "retry", HeldRequest, ChangeResponse, actions::RetryHeldMessages)                \
  ROW(Reject, "reject", HeldRequest, ChangeResponse, actions::RejectHeldMessages)             \
  ROW(Erase, "", EraseRequest, ChangeResponse, actions::EraseMessages)                        \
  ROW(Seek, "", SeekRequest, ChangeResponse, actions::SeekTopic)                              \
  ROW(Retire, "", RetireRequest, ChangeResponse, actions::RetireHandler)

namespace sidepost::operation_table {

// Runs a function of the table that applies to one service. Fails unless `sessions` has one
// element.
template <typename Request, typename Response>
Result<Response> RunOperation(Result<Response> (*function)(operations::Session&, const Request&),
                              std::span<operations::Session> sessions, const Request& request) {
  if (sessions.size() != 1) {
    return MakeError(
        ErrorKind::kInvalid,
        "the operation applies to one of the {} services; select it with ?service=NAME",
        sessions.size());
  }
  return function(sessions.front(), request);
}

// Runs a function of the table that merges the results of several services.
template <typename Request, typename Response>
Result<Response> RunOperation(Result<Response> (*function)(std::span<operations::Session>,
                                                           const Request&),
                              std::span<operations::Session> sessions, const Request& request) {
  return function(sessions, request);
}

}  // namespace sidepost::operation_table
