#pragma once

#include "base/result.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::actions {

// Makes the next attempt of messages that hold their keys due immediately.
Result<v1::ChangeResponse> RetryHeldMessages(operations::Session& session,
                                             const v1::HeldRequest& request);

// Dead-letters messages that hold their keys, with the reason REJECTED.
Result<v1::ChangeResponse> RejectHeldMessages(operations::Session& session,
                                              const v1::HeldRequest& request);

}  // namespace sidepost::actions
