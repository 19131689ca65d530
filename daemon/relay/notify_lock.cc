#include "relay/notify_lock.h"

#include "relay/notify_lock.sql.h"

namespace sidepost::relay {

NotifyLockState NotifyLock::GetState() const {
  if (held_in_session_ == database_.session()) return NotifyLockState::kHeld;
  return database_.pooled() || unsupported_in_session_ == database_.session()
             ? NotifyLockState::kUnsupported
             : NotifyLockState::kNotHeld;
}

Result<bool> NotifyLock::Acquire() {
  const postgres::Rows rows = SP_TRY(database_.Query(sql::kAcquireNotifyLock));
  const auto is_acquired = rows.front().GetOptional<bool>("is_acquired");
  if (!is_acquired) {
    unsupported_in_session_ = database_.session();
  } else if (*is_acquired) {
    held_in_session_ = database_.session();
  }
  return is_acquired.value_or(false);
}

Status NotifyLock::Release() {
  if (GetState() == NotifyLockState::kHeld) SP_TRY(database_.Query(sql::kReleaseNotifyLock));
  held_in_session_.reset();
  return {};
}

}  // namespace sidepost::relay
