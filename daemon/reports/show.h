#pragma once

#include "base/result.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::reports {

// Returns an event's rows, or a dead letter's copy of one, with payloads and headers.
Result<v1::ShowResponse> ShowEntries(operations::Session& session, const v1::ShowRequest& request);

}  // namespace sidepost::reports
