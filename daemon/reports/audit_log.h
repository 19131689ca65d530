#pragma once

#include "base/result.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::reports {

// Returns one page of the audit log (the table `replays`), newest first.
Result<v1::ListReplaysResponse> ListAuditLog(operations::Session& session,
                                             const v1::ListReplaysRequest& request);

}  // namespace sidepost::reports
