#pragma once

#include <memory>

#include "base/result.h"
#include "replica/replica.h"
#include "replica/worker.h"

namespace sidepost::relay {

// Creates the worker that sends the outbox to Kafka while this replica holds the relay lease, and
// that creates the topology's topics. After a stop request it drains the events committed before
// it. Fails if librdkafka rejects the settings, but not if the cluster is unreachable.
Result<std::unique_ptr<replica::Worker>> CreateRelay(const replica::Replica& replica);

}  // namespace sidepost::relay
