#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "base/result.h"
#include "config/topology.h"
#include "postgres/connection.h"
#include "postgres/connection_pool.h"

namespace sidepost::operations {

// The options of a Session's connection.
postgres::Options BuildSessionOptions(const config::Topology& topology);

// The context of an operation on one service's database. It connects and checks the schema version
// on first use and after each reconnect. Not thread-safe; `topology` must outlive it.
class Session {
 public:
  // Called between the batches of a long action, with the number of rows changed so far.
  using ProgressCallback = std::function<void(std::uint64_t affected_count)>;

  // Uses a connection of its own.
  explicit Session(const config::Topology& topology, ProgressCallback on_progress = {});

  // `connection` comes from a pool with BuildSessionOptions(topology).
  Session(const config::Topology& topology, postgres::ConnectionPool::PooledConnection connection);

  // Runs `body` in a transaction whose plans use indexes regardless of the planner statistics.
  Status RunTransaction(const std::function<Status()>& body);

  // Call these three only inside RunTransaction().
  template <typename... Args>
  Result<postgres::Rows> Query(std::string_view sql, Args&&... args) {
    return connection_->Query(sql, std::forward<Args>(args)...);
  }
  Result<postgres::Rows> Run(const postgres::Statement& statement) {
    return connection_->Run(statement);
  }
  [[nodiscard]] postgres::Connection& connection() { return *connection_; }

  void ReportProgress(std::uint64_t affected_count) const;

  [[nodiscard]] const config::Topology& topology() const { return *topology_; }

 private:
  const config::Topology* topology_;
  ProgressCallback on_progress_;
  // The deleter destroys an owned connection, or returns a pooled one to its pool.
  std::unique_ptr<postgres::Connection, std::function<void(postgres::Connection*)>> connection_;
  std::uint64_t schema_checked_session_ = 0;  // Connection::session() at the last schema check.
};

}  // namespace sidepost::operations
