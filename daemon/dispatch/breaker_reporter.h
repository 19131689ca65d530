#pragma once

#include <deque>
#include <string>
#include <vector>

#include "dispatch/handler.h"
#include "replica/failover.h"
#include "replica/replica.h"

namespace sidepost::dispatch {

// Reports the handlers' circuit breakers to /health and to the other replicas, and runs the
// failover policy for each handler.
class BreakerReporter {
 public:
  explicit BreakerReporter(const replica::Replica& replica);

  // Call at least once a second. `handlers` and the result are in the order of the topology.
  std::vector<Scheduler::FailoverState> Update(std::deque<Handler>& handlers, Instant now);

 private:
  const replica::Replica& replica_;
  std::vector<replica::Failover> failovers_;
  std::string health_cause_;  // Empty while every breaker is closed.
};

}  // namespace sidepost::dispatch
