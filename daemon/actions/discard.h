#pragma once

#include "base/result.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::actions {

// Closes pending dead letters without a replay, including those of a retired handler.
Result<v1::ChangeResponse> DiscardDeadLetters(operations::Session& session,
                                              const v1::DiscardDeadLettersRequest& request);

}  // namespace sidepost::actions
