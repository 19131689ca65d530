#pragma once

#include <cstdint>
#include <optional>

#include "base/result.h"
#include "postgres/connection.h"
#include "relay/events.h"

namespace sidepost::relay {

// The session-level advisory lock that makes writers NOTIFY the relay; see private.notify_relay().
class NotifyLock {
 public:
  explicit NotifyLock(postgres::Connection& database) : database_(database) {}

  [[nodiscard]] NotifyLockState GetState() const;

  // Returns false if a committing writer holds the lock, or if the lock is unsupported.
  Result<bool> Acquire();

  // Runs no query unless the lock is held.
  Status Release();

 private:
  postgres::Connection& database_;
  // Values of database_.session(): a reconnect loses the lock, and may reach another server.
  std::optional<std::uint64_t> held_in_session_;
  std::optional<std::uint64_t> unsupported_in_session_;
};

}  // namespace sidepost::relay
