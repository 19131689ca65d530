#pragma once

#include "base/result.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::actions {

// Deletes a handler that no live replica declares, and its queue.
Result<v1::ChangeResponse> RetireHandler(operations::Session& session,
                                         const v1::RetireRequest& request);

}  // namespace sidepost::actions
