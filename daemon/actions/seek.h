#pragma once

#include "base/result.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::actions {

// Sets the stored offsets of a topic's partitions.
Result<v1::ChangeResponse> SeekTopic(operations::Session& session, const v1::SeekRequest& request);

}  // namespace sidepost::actions
