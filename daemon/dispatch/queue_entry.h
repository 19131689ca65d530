#pragma once

// A row of a handler's queue, with its message.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>
#include <vector>

#include "base/shared_constants.h"
#include "base/time.h"
#include "message/fields.h"
#include "message/record.h"

namespace sidepost::dispatch {

using QueuePosition = std::int64_t;

// Entries with equal order keys are delivered one at a time, in position order.
using OrderKey = std::int64_t;

// Bit i is set if the mask contains shard i of a handler.
using ShardMask = std::uint64_t;
static_assert(std::numeric_limits<ShardMask>::digits == kShardCount);
inline constexpr ShardMask kAllShards = ~ShardMask{0};

// Returns the mask that contains only the shard of `key`.
inline ShardMask GetShardMask(OrderKey key) { return ShardMask{1} << (key & kShardIndexMask); }

inline bool ContainsKey(ShardMask shards, OrderKey key) {
  return (shards & GetShardMask(key)) != 0;
}

struct SharedPayload;

// The views point into `storage` and `shared_payload`, so a Message may be moved but must not be
// copied.
struct Message {
  std::vector<char> storage;
  std::shared_ptr<const SharedPayload> shared_payload;  // Set only for a large payload.
  std::string_view id;
  std::string_view type;
  message::TextFields fields;  // Only those with is_in_api are read.
  message::NullableBytes key;
  message::NullableBytes payload;
  std::vector<message::Header> headers;
  Timestamp occurred_at;
  std::int64_t offset = 0;
  std::int32_t partition = 0;
  std::int32_t version = 1;
};

// The part of a QueueEntry that is kept in memory until its delivery is settled.
struct DeliveryAttempt {
  OrderKey key = 0;
  QueuePosition position = 0;
  std::int64_t nonce = 0;  // Identifies the attempt; the queue row gets a new one for each.
  int failure_count = 0;
  int interruption_count = 0;  // Consecutive abrupt disconnects while the message was in flight.
  std::string_view topic;      // Interned by QueueStepCodec, so it outlives the entry.
  Timestamp received_at;
  std::int64_t inbox_seq = 0;
  int prior_finish_count = 0;  // How often the handler had finished the message; 0 unless a replay.
};

struct QueueEntry {
  // At this interruption_count, the message may be what crashes the application. It is then
  // delivered only on a transport with nothing else in flight.
  static constexpr int kPoisonCandidateThreshold = 2;

  DeliveryAttempt attempt;
  bool is_replay = false;
  std::size_t wire_bytes = 0;  // An upper bound on the size of its serialized Delivery.
  Message message;

  [[nodiscard]] bool IsPoisonCandidate() const {
    return attempt.interruption_count >= kPoisonCandidateThreshold;
  }

  // The memory that the entry uses in a PrefetchBuffer, excluding Message::shared_payload.
  [[nodiscard]] std::size_t GetPrivateBytes() const {
    constexpr std::size_t kContainerOverheadBytes = 128;
    return sizeof(QueueEntry) + kContainerOverheadBytes + message.storage.size() +
           message.headers.capacity() * sizeof(sidepost::message::Header);
  }
};

}  // namespace sidepost::dispatch
