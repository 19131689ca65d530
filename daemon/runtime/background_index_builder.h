#pragma once

#include <thread>

#include "config/topology.h"

namespace sidepost::runtime {

// Starts a thread that builds the schema's pending indexes, retries after failures, and exits when
// none is left or within 1 s of a stop request. `topology` must outlive it.
std::jthread StartIndexBuilder(const config::Topology& topology);

}  // namespace sidepost::runtime
