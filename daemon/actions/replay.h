#pragma once

#include <cstdint>
#include <vector>

#include "base/result.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::actions {

// Requeues dead letters, or retained inbox messages if `request.retained` is set.
Result<v1::ChangeResponse> ReplayMessages(operations::Session& session,
                                          const v1::ReplayRequest& request);

// Adds a detail line with the number of the dead letters `ids` for each handler and the outbox.
Status AddDeadLetterTargets(operations::Session& session, const std::vector<std::int64_t>& ids,
                            v1::ChangeResponse& response);

}  // namespace sidepost::actions
