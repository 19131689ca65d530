#pragma once

#include <functional>
#include <memory>

#include "replica/replica.h"
#include "replica/worker.h"

namespace sidepost::intake {

// Creates the worker that copies the registered handlers' topics from Kafka into the inbox. It
// calls `on_queued`, on its own thread, after each commit that stored new messages. It stops
// immediately, or within 4 s if Kafka is unreachable.
std::unique_ptr<replica::Worker> CreateIntakeWorker(const replica::Replica& replica,
                                                    std::function<void()> on_queued);

}  // namespace sidepost::intake
