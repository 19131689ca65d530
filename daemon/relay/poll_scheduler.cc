#include "relay/poll_scheduler.h"

#include <algorithm>
#include <chrono>

namespace sidepost::relay {
namespace {

constexpr Duration kMinPollInterval = std::chrono::milliseconds(1);
constexpr Duration kMaxPollInterval = std::chrono::milliseconds(500);
constexpr Duration kFallbackPollInterval = std::chrono::seconds(2);  // With the notify lock.
constexpr Duration kIdleTimeBeforeNotifyLock = std::chrono::milliseconds(4);
// Without the notify lock, the poll interval is idle_time / kIdleTimeDivisor.
constexpr int kIdleTimeDivisor = 8;

}  // namespace

void PollScheduler::OnEntriesFound(bool has_more, Instant now) {
  RequestImmediatePoll(now);
  if (!has_more) poll_at_ += kMinPollInterval;
  needs_notify_lock_ = false;
}

void PollScheduler::OnEmptyRead(NotifyLockState notify_lock, Instant now) {
  const Duration idle_time = GetInterval(active_at_, now);
  needs_notify_lock_ = idle_time >= kIdleTimeBeforeNotifyLock;
  poll_at_ =
      now + (needs_notify_lock_ && notify_lock == NotifyLockState::kHeld
                 ? kFallbackPollInterval
                 : std::clamp(idle_time / kIdleTimeDivisor, kMinPollInterval, kMaxPollInterval));
}

void PollScheduler::OnPausedRead(Instant now) {
  poll_at_ = now + kMaxPollInterval;
  needs_notify_lock_ = false;
}

}  // namespace sidepost::relay
