#include "base/memory_budget.h"

#include <algorithm>
#include <chrono>

namespace sidepost {
namespace {

constexpr std::chrono::milliseconds kShouldWaitPollInterval{100};

}  // namespace

MemoryAccount::Reservation& MemoryAccount::Reservation::operator=(Reservation&& other) noexcept {
  if (this == &other) return *this;
  ShrinkTo(0);
  account_ = other.account_;
  bytes_ = std::exchange(other.bytes_, 0);
  return *this;
}

void MemoryAccount::Reservation::ShrinkTo(std::size_t bytes) {
  if (bytes < bytes_) account_->Release(std::exchange(bytes_, bytes) - bytes);
}

MemoryAccount::Reservation MemoryAccount::Reserve(std::size_t bytes) {
  for (MemoryAccount* account = this; account != nullptr; account = account->parent_) {
    account->used_bytes_ += bytes;
  }
  return {*this, bytes};
}

std::optional<MemoryAccount::Reservation> MemoryAccount::WaitAndReserve(
    std::size_t bytes, const std::function<bool()>& should_wait) {
  std::unique_lock lock(mutex_);
  const auto waiter = waiters_.emplace(waiters_.end());
  ++waiter_count_;
  const auto is_admitted = [&] {
    return waiter == waiters_.begin() && (used_bytes_ == 0 || bytes <= GetAvailableBytes());
  };
  std::optional<Reservation> reservation;
  for (bool is_waiting = true; is_waiting;) {
    if (waiter->wait_for(lock, kShouldWaitPollInterval, is_admitted)) {
      reservation = Reserve(bytes);
      break;
    }
    lock.unlock();
    is_waiting = should_wait();
    lock.lock();
  }
  --waiter_count_;
  waiters_.erase(waiter);
  if (!waiters_.empty()) waiters_.front().notify_one();
  return reservation;
}

std::size_t MemoryAccount::GetAvailableBytes() const {
  return limit_bytes_ - std::min(limit_bytes_, used_bytes());
}

void MemoryAccount::Release(std::size_t bytes) {
  for (MemoryAccount* account = this; account != nullptr; account = account->parent_) {
    account->used_bytes_ -= bytes;
    if (account->waiter_count_ == 0) continue;
    const std::scoped_lock lock(account->mutex_);
    if (!account->waiters_.empty()) account->waiters_.front().notify_one();
  }
}

}  // namespace sidepost
