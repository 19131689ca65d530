#pragma once

#include "base/time.h"
#include "relay/events.h"

namespace sidepost::relay {

// Decides when to read the log. The poll interval grows with the time since the last entry. An idle
// relay holds the notify lock, an advisory lock that makes writers NOTIFY, and polls only as a
// fallback. The lock is unsupported behind a pooler and where transactions can be prepared.
class PollScheduler {
 public:
  explicit PollScheduler(Instant now) : poll_at_(now), active_at_(now) {}

  void RequestImmediatePoll(Instant now) { poll_at_ = active_at_ = now; }

  // One of these follows each read of the log.
  void OnEntriesFound(bool has_more, Instant now);
  void OnEmptyRead(NotifyLockState notify_lock, Instant now);
  void OnPausedRead(Instant now);

  // A writer may have committed without NOTIFY between the last read and the lock.
  void OnNotifyLockAcquired(Instant now) { poll_at_ = now; }

  [[nodiscard]] Instant poll_at() const { return poll_at_; }
  [[nodiscard]] bool needs_notify_lock() const { return needs_notify_lock_; }

 private:
  Instant poll_at_;
  Instant active_at_;
  bool needs_notify_lock_ = false;
};

}  // namespace sidepost::relay
