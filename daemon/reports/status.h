#pragma once

#include "base/result.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::reports {

// Reports health, replicas, backlogs, held keys and overdue acks.
Result<v1::StatusResponse> GetStatus(operations::Session& session,
                                     const v1::StatusRequest& request);

}  // namespace sidepost::reports
