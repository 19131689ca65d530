#pragma once

// The process's budget for message data. Each stage has a reserved share and can always admit one
// item, however large, so no stage waits for memory that only another stage's progress frees.

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <utility>

namespace sidepost {

inline constexpr std::size_t kMebibyte = std::size_t{1} << 20;

// The shares, in bytes. Each includes the copies that libraries make of the stage's data.
namespace memory_budget {

inline constexpr std::size_t kProcessLimit = 256 * kMebibyte;  // Of the shipped manifests.
inline constexpr std::size_t kBaseline = 32 * kMebibyte;       // Code, stacks and connections.
inline constexpr std::size_t kRelay = 40 * kMebibyte;
inline constexpr std::size_t kIntake = 48 * kMebibyte;
inline constexpr std::size_t kDispatch = 68 * kMebibyte;
inline constexpr std::size_t kPublish = 68 * kMebibyte;
static_assert(kBaseline + kRelay + kIntake + kDispatch + kPublish <= kProcessLimit);

}  // namespace memory_budget

// Counts the bytes reserved against a limit. Thread-safe. It must outlive its reservations.
class MemoryAccount {
 public:
  // Releases its bytes on destruction.
  class Reservation {
   public:
    Reservation() = default;
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    Reservation(Reservation&& other) noexcept
        : account_(other.account_), bytes_(std::exchange(other.bytes_, 0)) {}
    Reservation& operator=(Reservation&& other) noexcept;
    ~Reservation() { ShrinkTo(0); }

    // Does nothing if the reservation has at most `bytes`.
    void ShrinkTo(std::size_t bytes);

   private:
    friend class MemoryAccount;
    Reservation(MemoryAccount& account, std::size_t bytes) : account_(&account), bytes_(bytes) {}

    MemoryAccount* account_ = nullptr;
    std::size_t bytes_ = 0;
  };

  // Reservations also count in `parent`, whose limit they do not check.
  explicit MemoryAccount(std::size_t limit_bytes, MemoryAccount* parent = nullptr)
      : limit_bytes_(limit_bytes), parent_(parent) {}

  // Reserves `bytes` even if that exceeds the limit.
  [[nodiscard]] Reservation Reserve(std::size_t bytes);

  // Blocks until `bytes` fit within the limit or nothing is reserved. Callers are served in FIFO
  // order. Calls `should_wait` every 100 ms, and returns std::nullopt once that returns false.
  [[nodiscard]] std::optional<Reservation> WaitAndReserve(std::size_t bytes,
                                                          const std::function<bool()>& should_wait);

  [[nodiscard]] std::size_t used_bytes() const { return used_bytes_; }
  [[nodiscard]] std::size_t GetAvailableBytes() const;

 private:
  void Release(std::size_t bytes);

  const std::size_t limit_bytes_;
  MemoryAccount* const parent_;
  std::atomic<std::size_t> used_bytes_ = 0;
  std::atomic<int> waiter_count_ = 0;  // Lets Release() skip mutex_.

  std::mutex mutex_;  // Guards waiters_.
  std::list<std::condition_variable> waiters_;
};

}  // namespace sidepost
