#pragma once

#include <span>

#include "base/result.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::reports {

// Merges the matching rows of all `sessions` into one timeline and one causation tree.
Result<v1::SearchResponse> SearchEntries(std::span<operations::Session> sessions,
                                         const v1::SearchRequest& request);

}  // namespace sidepost::reports
