#include "postgres/connection_pool.h"

namespace sidepost::postgres {

Result<ConnectionPool::PooledConnection> ConnectionPool::Acquire() {
  std::unique_lock lock(mutex_);
  if (idle_connections_.empty() && connections_.size() < max_size_) {
    idle_connections_.push_back(
        connections_.emplace_back(std::make_unique<Connection>(options_)).get());
  }
  if (!connection_released_.wait_for(lock, acquire_timeout_,
                                     [this] { return !idle_connections_.empty(); })) {
    return MakeError(ErrorKind::kUnavailable,
                     "timed out after {} waiting for a Postgres connection (pool size {})",
                     FormatDuration(acquire_timeout_), max_size_);
  }
  PooledConnection connection(idle_connections_.back(), Releaser{this});
  idle_connections_.pop_back();
  lock.unlock();
  connection->DetectDisconnect();
  return connection;
}

void ConnectionPool::Release(Connection* connection) {
  const std::scoped_lock lock(mutex_);
  idle_connections_.push_back(connection);
  connection_released_.notify_one();
}

}  // namespace sidepost::postgres
