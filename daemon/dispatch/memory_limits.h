#pragma once

// The division of dispatch's share of the memory budget. It applies to all handlers together.

#include <algorithm>
#include <cstddef>

#include "base/memory_budget.h"

namespace sidepost::dispatch {

// A handler that has other messages to deliver prefetches only up to this total.
inline constexpr std::size_t kPrefetchTargetBytes = 14 * kMebibyte;
// Above this total, prefetched rows are evicted for a handler that has nothing to deliver.
inline constexpr std::size_t kMaxPrefetchedBytes = 20 * kMebibyte;
// What one round trip reads. It exists twice: in libpq's result and in the prefetch buffers.
inline constexpr std::size_t kMaxRoundTripBytes = 8 * kMebibyte;
inline constexpr std::size_t kMaxRoundTripRows = 8000;
// Serialized deliveries that gRPC has yet to release.
inline constexpr std::size_t kMaxSendBytes = 32 * kMebibyte;
static_assert(kMaxPrefetchedBytes + 2 * kMaxRoundTripBytes + kMaxSendBytes <=
              memory_budget::kDispatch);

// One handler's part of kMaxSendBytes, and what it may use when the others have used all of it.
inline constexpr std::size_t kMaxSendBytesPerHandler = kMaxSendBytes / 2;
inline constexpr std::size_t kMinSendBytesPerHandler = 16 << 10;

struct SendLimit {
  std::size_t max_bytes = 0;
  bool admits_one = false;  // The first entry may exceed max_bytes.

  // Returns false if an entry of `bytes` exceeds the limit; otherwise subtracts it.
  bool TryConsume(std::size_t bytes) {
    if (bytes > max_bytes && !admits_one) return false;
    max_bytes -= std::min(max_bytes, bytes);
    admits_one = false;
    return true;
  }
};

// The upper bounds of one position scan, and of all key scans of one handler.
struct ReadLimit {
  std::size_t max_rows = 0;
  std::size_t max_bytes = 0;
};

// Divides one round trip's reads among the handlers.
class ReadAllowance {
 public:
  // `prefetched_bytes` is the total of all buffers. `reader_count` handlers have a read due.
  ReadAllowance(std::size_t prefetched_bytes, std::size_t reader_count)
      : prefetched_bytes_(prefetched_bytes),
        reader_count_(std::max<std::size_t>(reader_count, 1)) {}

  // An even part for each reader, which may run both kinds of scan.
  [[nodiscard]] ReadLimit GetEvenLimit() const {
    return {.max_rows = kMaxRoundTripRows / reader_count_,
            .max_bytes = kMaxRoundTripBytes / reader_count_ / 2};
  }

  // Whether a handler may read `bytes`. It `is_idle` if it has a free transport and no ready entry.
  // The first idle handler of a round trip may read a row of any size.
  bool TryGrant(std::size_t bytes, bool is_idle) {
    const std::size_t total_bytes = granted_bytes_ + bytes;
    const bool is_granted =
        is_idle ? !is_prefetch_full() && (granted_bytes_ == 0 || total_bytes <= kMaxRoundTripBytes)
                : total_bytes <= kMaxRoundTripBytes &&
                      prefetched_bytes_ + total_bytes <= kPrefetchTargetBytes;
    if (is_granted) granted_bytes_ = total_bytes;
    return is_granted;
  }

  [[nodiscard]] bool is_prefetch_full() const { return prefetched_bytes_ > kMaxPrefetchedBytes; }

 private:
  std::size_t prefetched_bytes_;
  std::size_t reader_count_;
  std::size_t granted_bytes_ = 0;
};

}  // namespace sidepost::dispatch
