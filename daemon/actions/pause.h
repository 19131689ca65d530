#pragma once

#include "base/result.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::actions {

// Pauses a handler or the outbox on all replicas.
Result<v1::ChangeResponse> PauseTarget(operations::Session& session,
                                       const v1::PauseRequest& request);

// Reverses PauseTarget().
Result<v1::ChangeResponse> ResumeTarget(operations::Session& session,
                                        const v1::PauseRequest& request);

}  // namespace sidepost::actions
