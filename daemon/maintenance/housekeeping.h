#pragma once

#include <memory>

#include "replica/replica.h"
#include "replica/worker.h"

namespace sidepost::maintenance {

// Creates the worker that applies retention and samples the backlog gauges.
std::unique_ptr<replica::Worker> CreateHousekeepingWorker(const replica::Replica& replica);

}  // namespace sidepost::maintenance
