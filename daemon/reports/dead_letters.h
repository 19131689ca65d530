#pragma once

#include "base/result.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::reports {

// Returns one page of dead letters, newest first.
Result<v1::ListDeadLettersResponse> ListDeadLetters(operations::Session& session,
                                                    const v1::DeadLettersRequest& request);

// Groups dead letters by direction, type and reason, largest group first.
Result<v1::SummarizeDeadLettersResponse> SummarizeDeadLetters(
    operations::Session& session, const v1::DeadLettersRequest& request);

}  // namespace sidepost::reports
