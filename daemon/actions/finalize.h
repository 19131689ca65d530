#pragma once

#include "base/result.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::actions {

// Runs the finalize step of an upgrade on an expanded schema. Fails with kConflict while a replica
// of another release is live.
Result<v1::ChangeResponse> FinalizeSchema(operations::Session& session, const v1::Intent& intent);

}  // namespace sidepost::actions
