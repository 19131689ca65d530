#pragma once

#include "base/time.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::reports {

// Builds `page.tree`, the causation tree in pre-order, from `page.entries`. The entries of one
// event from all services become one node. An unfinished hop's duration is measured up to `now`.
void BuildJourney(v1::SearchResponse& page, Timestamp now);

}  // namespace sidepost::reports
