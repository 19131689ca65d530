#pragma once

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "postgres/connection.h"

namespace sidepost::postgres {

// At most `max_size` connections, each opened on first use. Thread-safe. The pool must outlive
// every PooledConnection.
class ConnectionPool {
 public:
  struct Releaser {
    ConnectionPool* pool = nullptr;
    void operator()(Connection* connection) const { pool->Release(connection); }
  };
  // Exclusive use of one connection. Its destructor returns the connection to the pool.
  using PooledConnection = std::unique_ptr<Connection, Releaser>;

  ConnectionPool(Options options, std::size_t max_size, Duration acquire_timeout)
      : options_(std::move(options)), max_size_(max_size), acquire_timeout_(acquire_timeout) {}

  // Returns the most recently released connection, or a new one if none is idle. Fails with
  // kUnavailable if all `max_size` stay in use for `acquire_timeout`; the message continues a
  // sentence whose subject is the caller's operation: "timed out after 10s waiting for ...".
  Result<PooledConnection> Acquire();

 private:
  void Release(Connection* connection);

  const Options options_;
  const std::size_t max_size_;
  const Duration acquire_timeout_;

  std::mutex mutex_;
  std::condition_variable connection_released_;
  std::vector<std::unique_ptr<Connection>> connections_;
  std::vector<Connection*> idle_connections_;
};

}  // namespace sidepost::postgres
