#include "replica/heartbeat_worker.h"

#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/text.h"
#include "migration/connection_options.h"
#include "replica/heartbeat_worker.sql.h"
#include "replica/lease.h"
#include "telemetry/log.h"

namespace sidepost::replica {
namespace {

constexpr Duration kHeartbeatInterval = std::chrono::seconds(1);
// Longer than a query's deadline.
constexpr Duration kPoolAcquireTimeout = std::chrono::seconds(10);

// The sessions that can hold locks which the workers need.
std::vector<std::string> ListTerminableApplicationNames() {
  std::vector<std::string> names;
  for (const telemetry::WorkerDefinition& worker : telemetry::kWorkers) {
    names.push_back(migration::FormatApplicationName(worker.name));
  }
  for (const std::string_view purpose : {"startup", "publish", "operator"}) {
    names.push_back(migration::FormatApplicationName(purpose));
  }
  return names;
}

std::vector<std::string> ListProblems(const telemetry::Health::Report& report) {
  std::vector<std::string> problems;
  for (const auto& [component, state] : report.components) {
    if (state.status == telemetry::HealthStatus::kHealthy) continue;
    problems.push_back(ToPrintable(fmt::format("{}: {}", GetName(component), state.cause)));
  }
  for (const auto& [worker, state] : report.workers) {
    if (state.is_stuck) problems.push_back(fmt::format("{}: stuck", GetName(worker)));
  }
  return problems;
}

// Fails only if Postgres is unavailable, so that a missing privilege does not stop the heartbeat.
Status TerminateStalledSessions(postgres::Connection& connection) {
  postgres::Batch batch;
  batch.Add(sql::kUseLoginRole);
  const auto termination = batch.Add(
      sql::kTerminateStalledSessions, ListTerminableApplicationNames(),
      migration::FormatApplicationName(GetName(telemetry::WorkerId::kRelay)), Lease::kTtl);
  SP_TRY(connection.Connect());
  const auto results = connection.RunBatch(batch);
  if (!results) {
    if (results.error().kind != ErrorKind::kDenied) return std::unexpected(results.error());
    telemetry::LogWarning("cannot terminate stalled sessions: {}", results.error().message);
  } else if (const auto count = (*results)[termination].front().GetInt("session_count");
             count > 0) {
    telemetry::LogWarning("terminated {} Postgres sessions that a stalled replica held open",
                          count);
  }
  return {};
}

}  // namespace

postgres::ConnectionPool CreateHeartbeatPool(const config::Topology& topology) {
  return {BuildWorkerOptions(topology, telemetry::WorkerId::kHeartbeat), 1, kPoolAcquireTimeout};
}

Result<Duration> HeartbeatWorker::RunIteration() {
  if (is_stopping()) return Duration(0);
  is_database_reachable_ = false;
  const auto connection = SP_TRY(replica().heartbeat_pool.Acquire());
  // First, since the heartbeat may need a lock that a stalled session holds.
  SP_TRY(TerminateStalledSessions(*connection));
  SP_TRY(SendHeartbeat(*connection));
  return kHeartbeatInterval;
}

Status HeartbeatWorker::SendHeartbeat(postgres::Connection& connection) {
  const telemetry::Health::Report report = replica().health.GetReport();
  postgres::Batch batch;
  const auto clock_repair = batch.Add(clock_repair_);
  // The first heartbeat can precede SetReady(), which is no fault of the replica.
  batch.Add(sql::kRecordHeartbeat, replica().id,
            GetName(report.is_ready ? report.status : telemetry::HealthStatus::kHealthy),
            ListProblems(report));
  const auto exchange =
      batch.Add(replica().peers.BuildExchangeStatement(replica().id, Clock::now()));
  const auto reconciliation = batch.Add(registration_.BuildReconcileStatement());

  const postgres::BatchResults results = SP_TRY(connection.RunBatch(batch));
  is_database_reachable_ = true;
  replica().peers.ApplyExchangeResult(results[exchange], Clock::now());
  if (const auto step = results[clock_repair].front().GetOptional<Duration>("clock_step")) {
    telemetry::LogWarning("the Postgres clock stepped back by {}; moved leases and retries with it",
                          FormatDuration(std::chrono::round<std::chrono::seconds>(*step)));
  }
  if (results[reconciliation].front().GetBool("is_registered")) return {};
  return registration_.Register(connection);
}

// If this fails, another replica deletes the row after kReplicaTimeout.
void HeartbeatWorker::Shutdown() {
  if (!is_database_reachable_) return;
  const auto connection = replica().heartbeat_pool.Acquire();
  const Status status =
      connection ? registration_.Unregister(**connection) : std::unexpected(connection.error());
  if (!status) telemetry::LogWarning("cannot unregister this replica: {}", status.error().message);
}

}  // namespace sidepost::replica
