#pragma once

#include "sidepost/v1/admin.pb.h"

namespace sidepost::reports {

// Derives `health` and `problems` from the other fields of `status`.
void DiagnoseHealth(v1::StatusResponse& status);

}  // namespace sidepost::reports
