#pragma once

#include "base/result.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::actions {

// Clears the personal data of the rows with an id or with one of the keys. Fails with kConflict if
// that would cancel unfinished messages, unless `request.cancel_unfinished` is set.
Result<v1::ChangeResponse> EraseMessages(operations::Session& session,
                                         const v1::EraseRequest& request);

}  // namespace sidepost::actions
