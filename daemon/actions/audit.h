#pragma once

// Runs an action's transactions and records them in the audit log (the table `replays`).

#include <cstdint>
#include <functional>
#include <string_view>

#include "base/result.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::actions {

// Applies a change, unless `response.dry_run()`, and records its result in `response`.
using ChangeFunction = std::function<Status(v1::ChangeResponse& response)>;

// Runs `change` and inserts its audit row in one transaction. `request` must be validated.
Result<v1::ChangeResponse> RunAuditedChange(operations::Session& session,
                                            std::string_view action_name,
                                            const google::protobuf::Message& request,
                                            const v1::Intent& intent, const ChangeFunction& change);

// Runs one more batch of a change in a new transaction, and updates the same audit row.
Status RunNextChangeBatch(operations::Session& session, v1::ChangeResponse& response,
                          const std::function<Status()>& change_batch);

// Takes the advisory lock that serializes intake, the inbox's retention and actions, until the
// transaction ends.
Status LockQueue(operations::Session& session);

// Sets the summary to "would <verb> <object>" for a dry run, else to "<past_tense> <object>".
void SetSummary(v1::ChangeResponse& response, std::string_view verb, std::string_view past_tense,
                std::string_view object);

void AddAffected(v1::ChangeResponse& response, std::int64_t count);

}  // namespace sidepost::actions
