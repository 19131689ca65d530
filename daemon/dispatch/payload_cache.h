#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/memory_budget.h"

namespace sidepost::dispatch {

struct SharedPayload {
  std::string bytes;
  MemoryAccount::Reservation reservation;
};

// Gives all handlers one copy of a large payload. Only one thread may call it, but any thread may
// destroy a SharedPayload. It must outlive them.
class PayloadCache {
 public:
  // Below this size, a lookup and a second allocation cost more than a copy saves.
  static constexpr std::size_t kMinPayloadBytes = 16 << 10;

  // Returns a copy of `payload`, which is the payload of the inbox row `inbox_seq`.
  std::shared_ptr<const SharedPayload> SharePayload(std::int64_t inbox_seq,
                                                    std::string_view payload) {
    if (payloads_.size() >= kMaxEntries) {
      std::erase_if(payloads_, [](const auto& item) { return item.second.expired(); });
    }
    std::weak_ptr<const SharedPayload>& cached = payloads_[inbox_seq];
    std::shared_ptr<const SharedPayload> shared = cached.lock();
    // A database that has lost its last commits reuses values of inbox_seq.
    if (shared == nullptr || shared->bytes != payload) {
      shared = std::make_shared<const SharedPayload>(SharedPayload{
          .bytes = std::string(payload), .reservation = account_.Reserve(payload.size())});
      cached = shared;
    }
    return shared;
  }

  // The total size of the live payloads.
  [[nodiscard]] std::size_t used_bytes() const { return account_.used_bytes(); }

 private:
  // More than the prefetch buffers can hold, so most entries have expired when it is reached.
  static constexpr std::size_t kMaxEntries = memory_budget::kDispatch / kMinPayloadBytes;

  MemoryAccount account_{std::numeric_limits<std::size_t>::max()};
  std::unordered_map<std::int64_t, std::weak_ptr<const SharedPayload>> payloads_;
};

}  // namespace sidepost::dispatch
