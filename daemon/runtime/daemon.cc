#include "runtime/daemon.h"

#include <sys/prctl.h>

#include <algorithm>
#include <cstdlib>
#include <future>
#include <memory>
#include <optional>
#include <thread>

#include "api/admin.h"
#include "api/probes.h"
#include "api/sidecar.h"
#include "base/random.h"
#include "base/version.h"
#include "declarations/registry.h"
#include "dispatch/dispatcher.h"
#include "intake/intake.h"
#include "maintenance/clock_step.h"
#include "maintenance/housekeeping.h"
#include "migration/connection_options.h"
#include "migration/migrator.h"
#include "migration/upgrade_state.h"
#include "relay/relay.h"
#include "replica/heartbeat_worker.h"
#include "runtime/background_index_builder.h"
#include "runtime/signals.h"
#include "telemetry/log.h"
#include "telemetry/tracing.h"

namespace sidepost::runtime {
namespace {

// The workers and servers of a running sidecar.
class Daemon {
 public:
  Daemon(const replica::Replica& replica, const replica::Registration& registration)
      : replica_(replica),
        heartbeat_(replica, registration, maintenance::BuildClockRepairStatement()),
        dispatcher_(replica) {}

  // Creates the workers and opens the ports, without starting a worker or connecting to Postgres.
  Status Initialize() {
    sidecar_ = SP_TRY(api::Sidecar::Start(replica_.topology, dispatcher_));
    relay_ = SP_TRY(relay::CreateRelay(replica_));
    intake_ = intake::CreateIntakeWorker(replica_, [this] { dispatcher_.NotifyRowsQueued(); });
    housekeeping_ = maintenance::CreateHousekeepingWorker(replica_);
    if (replica_.topology.listen.admin) admin_ = SP_TRY(api::Admin::Start(replica_.topology));
    return {};
  }

  void StartWorkers() {
    heartbeat_.Start();
    dispatcher_.Start();
    relay_->Start();
    intake_->Start();
    housekeeping_->Start();
    index_builder_ = StartIndexBuilder(replica_.topology);
  }

  // Scripts read the addresses from this line.
  void LogReady(std::uint16_t http_port) const {
    const config::Address http{.host = replica_.topology.listen.http.host, .port = http_port};
    telemetry::LogInfo("ready: grpc={} http={}{}", sidecar_->address().ToString(), http.ToString(),
                       admin_ ? " admin=" + admin_->address().ToString() : "");
  }

  // The relay stops after dispatch, since handlers publish events until their deliveries end.
  void Stop(Instant start, Duration timeout) {
    const Duration margin = std::min<Duration>(timeout / 10, std::chrono::seconds(1));
    const Instant deadline = start + timeout - margin;
    replica_.peers.MarkStopping();
    index_builder_.request_stop();
    intake_->RequestStop(deadline);
    housekeeping_->RequestStop(deadline);
    dispatcher_.RequestStop(deadline - 2 * margin);
    telemetry::LogInfo("stopping");
    dispatcher_.Join();
    sidecar_.reset();
    relay_->RequestStop(deadline);
    relay_->Join();
    intake_->Join();
    housekeeping_->Join();
    heartbeat_.RequestStop(deadline);
    heartbeat_.Join();
    admin_.reset();
    telemetry::StopTracing(margin / 2);
  }

 private:
  const replica::Replica& replica_;
  replica::HeartbeatWorker heartbeat_;
  dispatch::Dispatcher dispatcher_;
  std::unique_ptr<replica::Worker> relay_;
  std::unique_ptr<replica::Worker> intake_;
  std::unique_ptr<replica::Worker> housekeeping_;
  std::unique_ptr<api::Sidecar> sidecar_;
  std::unique_ptr<api::Admin> admin_;
  std::jthread index_builder_;
};

// Migrates and checks the schema, opens the daemon's ports, and only then registers the topology: a
// replica that cannot start must not change the routes. It may be called again after a failure.
Status PrepareDaemon(const replica::Replica& replica, const replica::Registration& registration,
                     std::optional<Daemon>& daemon) {
  const config::Topology& topology = replica.topology;
  postgres::Connection database(migration::BuildConnectionOptions(topology, "startup"));
  if (topology.postgres.migrate &&
      SP_TRY(migration::ReadUpgradeState(database, topology)).needs_migration) {
    SP_TRY(migration::RunMigration(database, topology));
    telemetry::LogInfo("migrated schema {} to version {}", topology.postgres.schema,
                       SP_TRY(migration::ReadUpgradeState(database, topology)).version);
  }
  SP_TRY(migration::CheckSchema(database, topology));
  SP_TRY(daemon.emplace(replica, registration).Initialize());
  return registration.Register(database);
}

// Exits the process if the daemon has not stopped within `timeout`.
void StopWithinTimeout(Daemon& daemon, Duration timeout) {
  const Instant start = Clock::now();
  const auto stopped = std::async(std::launch::async, [&] { daemon.Stop(start, timeout); });
  if (stopped.wait_until(start + timeout) == std::future_status::timeout) {
    telemetry::LogWarning(
        "stopped at the shutdown timeout (shutdown_timeout={}); unfinished work stays in Postgres",
        FormatDuration(timeout));
    std::_Exit(0);
  }
  telemetry::LogInfo("stopped");
}

}  // namespace

Status RunDaemon(const config::Topology& topology) {
  const StopSignals signals;
  std::signal(SIGPIPE, SIG_IGN);
  // With transparent huge pages, each thread's first allocation could take 2 MB.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);  // NOLINT(cppcoreguidelines-pro-type-vararg)
  telemetry::ConfigureLog(topology.log, topology.service);

  telemetry::Health health;
  replica::PeerHealth peers;
  postgres::ConnectionPool heartbeat_pool = replica::CreateHeartbeatPool(topology);
  const replica::Replica replica{.topology = topology,
                                 .health = health,
                                 .peers = peers,
                                 .heartbeat_pool = heartbeat_pool,
                                 .id = GenerateRandomHex(6)};
  const http::Server probes = SP_TRY(api::ServeProbes(topology, health, kVersion));
  SP_TRY(telemetry::StartTracing(topology.tracing, topology.service));

  const declarations::ReplicaRegistration registration(replica);
  std::optional<Daemon> daemon;
  while (true) {
    const Status ready = PrepareDaemon(replica, registration, daemon);
    if (ready) break;
    if (ready.error().kind != ErrorKind::kUnavailable) return ready;
    health.SetUnhealthy({telemetry::WorkerId::kHeartbeat, telemetry::Dependency::kPostgres},
                        ready.error().message);
    telemetry::LogWarning("{}; retrying", ready.error().message);
    if (signals.WaitFor(std::chrono::seconds(1))) return {};
  }
  daemon->StartWorkers();
  health.SetReady(true);
  daemon->LogReady(probes.port());

  signals.Wait();
  StopWithinTimeout(*daemon, topology.shutdown_timeout);
  return {};
}

}  // namespace sidepost::runtime
