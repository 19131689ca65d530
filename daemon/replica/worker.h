#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <thread>

#include "base/result.h"
#include "base/time.h"
#include "base/wakeup.h"
#include "postgres/connection.h"
#include "replica/failover.h"
#include "replica/replica.h"
#include "telemetry/component.h"

namespace sidepost::replica {

postgres::Options BuildWorkerOptions(const config::Topology& topology, telemetry::WorkerId id);

// A thread with its own Postgres connection that calls RunIteration() in a loop. After a failed
// iteration the loop reports the worker's kPostgres component as unhealthy and backs off. So
// RunIteration() returns only Postgres errors, and reports other failures under other components.
class Worker {
 public:
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  virtual ~Worker() = default;  // Call Join() first, if started.

  void Start();

  // Thread-safe. Iterations continue until IsDrained() or `deadline`; then Shutdown() runs and the
  // thread exits.
  void RequestStop(Instant deadline);
  void Join();

  // Thread-safe. Interrupts the wait between iterations.
  void Wake() const { wakeup_.Notify(); }

 protected:
  Worker(const Replica& replica, telemetry::WorkerId id,
         FailoverPolicy::Options failover_options = {});

  // Does a bounded amount of work. Returns the delay before the next iteration.
  virtual Result<Duration> RunIteration() = 0;

  // Called after a failed iteration. Discard state read from the database; the outcome of the last
  // write is unknown.
  virtual void ResetAfterError(const Error& /*error*/) {}

  // Called between iterations, and repeatedly during the back-off after a failure.
  virtual void Wait(Duration timeout) { database_.Wait(wakeup_, timeout); }

  // Called after each iteration that began with is_stopping(), failed ones included.
  virtual bool IsDrained() { return true; }

  // The thread's last call: release leases and close clients.
  virtual void Shutdown() {}

  // A stage calls this at the start of each iteration. It reports to the other replicas whether the
  // worker can do its work, from the recent failed iterations and `stage_failure`. If it returns
  // true, the worker must release its work, and must not acquire any.
  bool ShouldYield(const std::optional<Failure>& stage_failure = std::nullopt);

  [[nodiscard]] bool is_stopping() const { return stop_deadline() != Instant::max(); }
  [[nodiscard]] Instant stop_deadline() const { return stop_deadline_.load(); }
  [[nodiscard]] const Replica& replica() const { return replica_; }
  [[nodiscard]] postgres::Connection& database() { return database_; }
  [[nodiscard]] const Wakeup& wakeup() const { return wakeup_; }

 private:
  void RunLoop();
  void RecordFailure(const Error& error, Instant iteration_start);
  void RecordSuccess();
  void WaitForBackoff();
  [[nodiscard]] std::optional<Failure> GetIterationFailure(Instant now) const;

  const Replica& replica_;
  const std::string name_;
  const telemetry::ComponentId postgres_component_;
  postgres::Connection database_;
  Wakeup wakeup_;
  std::atomic<Instant> stop_deadline_ = Instant::max();
  int consecutive_failure_count_ = 0;
  std::string last_error_;
  Instant failing_since_;  // The start of the current series of failed iterations.
  Instant failing_until_;  // The series ends then, unless another iteration fails.
  const FailoverPolicy::Options failover_options_;
  std::optional<Failover> failover_;  // Created by the first ShouldYield().
  std::thread thread_;
};

}  // namespace sidepost::replica
