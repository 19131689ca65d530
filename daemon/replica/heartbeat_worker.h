#pragma once

#include <utility>

#include "base/result.h"
#include "postgres/connection.h"
#include "postgres/connection_pool.h"
#include "replica/worker.h"

namespace sidepost::replica {

// The replica's row in the database, and what it declares there.
class Registration {
 public:
  Registration() = default;
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  virtual ~Registration() = default;

  virtual Status Register(postgres::Connection& database) const = 0;
  virtual Status Unregister(postgres::Connection& database) const = 0;

  // A statement that runs after each heartbeat, in its transaction. If its column `is_registered`
  // is false, Register() is called again.
  [[nodiscard]] virtual postgres::Statement BuildReconcileStatement() const = 0;
};

// Creates Replica::heartbeat_pool.
postgres::ConnectionPool CreateHeartbeatPool(const config::Topology& topology);

// Writes the replica's heartbeat and health once a second. It also terminates Sidepost's stalled
// sessions, since a frozen client keeps its locks past every server timeout. Every other worker may
// be waiting for such a lock, so they only read over this worker's connection.
class HeartbeatWorker final : public Worker {
 public:
  // `registration` must outlive the worker. `clock_repair` runs before each heartbeat; its column
  // `clock_step` is NULL unless it has corrected a backward step of the server's clock.
  HeartbeatWorker(const Replica& replica, const Registration& registration,
                  postgres::Statement clock_repair)
      : Worker(replica, telemetry::WorkerId::kHeartbeat),
        registration_(registration),
        clock_repair_(std::move(clock_repair)) {}

 private:
  Result<Duration> RunIteration() override;
  void Shutdown() override;

  Status SendHeartbeat(postgres::Connection& connection);

  const Registration& registration_;
  const postgres::Statement clock_repair_;
  bool is_database_reachable_ = true;
};

}  // namespace sidepost::replica
