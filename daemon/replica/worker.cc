#include "replica/worker.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "base/random.h"
#include "base/retry_policy.h"
#include "migration/connection_options.h"
#include "telemetry/log.h"

namespace sidepost::replica {
namespace {

constexpr RetryPolicy kIterationRetryPolicy{.backoff = std::chrono::milliseconds(25),
                                            .max_delay = std::chrono::seconds(1)};

// A failure that only some steps cause is interleaved with successful iterations, so a series of
// failures ends only after this long without one.
constexpr Duration kFailureSeriesTimeout = std::chrono::seconds(3);

}  // namespace

postgres::Options BuildWorkerOptions(const config::Topology& topology, telemetry::WorkerId id) {
  const telemetry::WorkerDefinition& worker = GetDefinition(id);
  postgres::Options options = migration::BuildConnectionOptions(topology, worker.name);
  options.pin_plans = worker.pins_plans;
  if (worker.listens) options.channel = fmt::format("{}_{}", topology.postgres.schema, worker.name);
  return options;
}

Worker::Worker(const Replica& replica, telemetry::WorkerId id,
               FailoverPolicy::Options failover_options)
    : replica_(replica),
      name_(GetName(id)),
      postgres_component_{id, telemetry::Dependency::kPostgres},
      database_(BuildWorkerOptions(replica.topology, id)),
      failover_options_(failover_options) {}

void Worker::Start() {
  replica_.health.RecordHeartbeat(postgres_component_.worker);
  replica_.health.SetHealthy(postgres_component_);
  thread_ = std::thread([this] { RunLoop(); });
}

void Worker::RequestStop(Instant deadline) {
  stop_deadline_ = deadline;
  Wake();
}

void Worker::Join() {
  if (thread_.joinable()) thread_.join();
}

void Worker::RunLoop() {
  pthread_setname_np(pthread_self(), name_.c_str());
  while (true) {
    replica_.health.RecordHeartbeat(postgres_component_.worker);
    // An iteration that began before RequestStop() may have missed the last work.
    const bool was_stopping = is_stopping();
    const Instant iteration_start = Clock::now();
    const Result<Duration> delay = RunIteration();
    if (delay) {
      RecordSuccess();
    } else {
      RecordFailure(delay.error(), iteration_start);
      ResetAfterError(delay.error());
    }
    if (was_stopping && (IsDrained() || Clock::now() >= stop_deadline())) break;
    if (is_stopping() != was_stopping) continue;
    if (!delay) {
      WaitForBackoff();
    } else if (*delay > Duration(0)) {
      Wait(was_stopping ? std::min(*delay, GetInterval(Clock::now(), stop_deadline())) : *delay);
    }
  }
  Shutdown();
}

bool Worker::ShouldYield(const std::optional<Failure>& stage_failure) {
  if (!failover_) {
    failover_.emplace(replica_.peers, WorkId{.worker = postgres_component_.worker},
                      failover_options_);
  }
  const Instant now = Clock::now();
  const std::optional<Failure> iteration_failure = GetIterationFailure(now);
  return failover_->Update(iteration_failure ? iteration_failure : stage_failure, now);
}

std::optional<Failure> Worker::GetIterationFailure(Instant now) const {
  if (now >= failing_until_) return std::nullopt;
  return Failure{.dependency = telemetry::Dependency::kPostgres,
                 .needs_cooldown = true,
                 .since = failing_since_};
}

void Worker::RecordFailure(const Error& error, Instant iteration_start) {
  if (++consecutive_failure_count_ == 1 && error.kind == ErrorKind::kStale) {
    telemetry::LogWarning("{}: {}; reloading", name_, error.message);
    return;
  }
  if (iteration_start >= failing_until_) failing_since_ = iteration_start;
  failing_until_ = Clock::now() + kFailureSeriesTimeout;
  replica_.health.SetUnhealthy(postgres_component_, error.message);
  if (std::exchange(last_error_, error.message) != error.message) {
    telemetry::LogError("{}: {}", name_, error.message);
  }
}

void Worker::RecordSuccess() {
  consecutive_failure_count_ = 0;
  if (last_error_.empty()) return;
  if (failover_ && failover_->policy().is_yielding() && failover_->policy().is_in_cooldown()) {
    replica_.health.SetDegraded(postgres_component_,
                                "yielded its work to other replicas after: " + last_error_);
    return;
  }
  last_error_.clear();
  telemetry::LogInfo("{}: recovered", name_);
  replica_.health.SetHealthy(postgres_component_);
}

void Worker::WaitForBackoff() {
  const bool was_stopping = is_stopping();
  const Duration backoff =
      kIterationRetryPolicy.ComputeDelay(consecutive_failure_count_, GenerateRandomFraction());
  const Instant end = std::min(Clock::now() + backoff, stop_deadline());
  while (Clock::now() < end && is_stopping() == was_stopping) Wait(GetInterval(Clock::now(), end));
}

}  // namespace sidepost::replica
