// A workload that detects loss, duplication and reordering. It increments a counter per key and
// publishes each new value; its handler inserts each value that it receives into `effects`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <thread>

#include "support/database.h"
#include "support/order_checker.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {

class CounterWorkload {
 public:
  // Large enough to spread keys over all shards and partitions.
  static constexpr int kKeyCount = 200;

  // max_attempts is 2, so an outage that is wrongly counted as an attempt causes a dead letter.
  static constexpr const char* kTopology = R"(
publish: {Counted: ${TOPIC}}
topics: {${TOPIC}: {partitions: 6}}
outbox: {retry: {max_attempts: 2}}
handlers:
  count: {topics: [${TOPIC}], retry: {max_attempts: 2, fast_delay: 100ms}}
)";

  // Creates its tables unless they exist. It reconnects after a fault.
  explicit CounterWorkload(std::string url);

  const std::string& url() const { return url_; }

  // Commits one event for each key.
  void IncrementAllKeys();

  // Commits single events, about 200 a second, until the result is destroyed.
  [[nodiscard]] std::jthread IncrementInBackground() const;

  int64_t CountPublished();
  int64_t CountHandled();

  // Waits until CountHandled() reaches the value that CountPublished() had at the call.
  void WaitUntilHandled();

  // Returns the duration of IncrementAllKeys() and WaitUntilHandled().
  Millis MeasureRoundTrip();

  // Waits for the backlog to drain, then lists lost, duplicated, reordered and dead-lettered
  // events.
  Violations FindViolations();

 private:
  Rows Query(const std::string& sql);

  std::string url_;
  std::optional<Session> session_;
};

// The workload's handler, attached to one sidecar. It calls `sidepost.ack`, and retries during a
// Postgres outage instead of failing the attempt.
class CounterHandler : public BackgroundHandler {
 public:
  CounterHandler(const Sidecar& sidecar, const CounterWorkload& workload);
};

// One pod: a sidecar and its application.
struct Replica {
  Replica(const Service& service, const CounterWorkload& workload)
      : sidecar(service), handler(sidecar, workload) {}

  Sidecar sidecar;
  CounterHandler handler;
};

}  // namespace sidepost::test
