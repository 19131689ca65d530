#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/time.h"
#include "relay/commands.h"
#include "relay/outbox_entry.h"
#include "relay/unread_ranges.h"

namespace sidepost::relay {

// The memory that libpq, the tracker and librdkafka use for an entry, excluding its content.
inline constexpr std::size_t kEntryOverheadBytes = 1536;

enum class EntrySource : std::uint8_t { kLog, kParked };

struct TrackedBatch {
  EntryBatch content;
  EntrySource source = EntrySource::kLog;
  std::size_t pending_count = 0;
  std::size_t memory_bytes = 0;
};

// Owns the entries that were read and are not settled, and collects the writes that the next
// checkpoint must commit for the settled ones. Each entry is settled exactly once.
class PendingEntryTracker {
 public:
  // The returned entries are valid until all are settled and FreeSettledBatches() is called.
  std::span<OutboxEntry> AddBatch(EntryBatch batch, EntrySource source);

  // Each settles `entry`. `topic` equals entry.topic, and must outlive the writes.
  void FinishEntry(std::string_view topic, OutboxEntry& entry);
  void ParkEntry(std::string_view topic, OutboxEntry& entry);
  void HoldEntry(std::string_view topic, OutboxEntry& entry, Duration retry_delay,
                 std::string error);
  void DeadLetterEntry(std::string_view topic, OutboxEntry& entry, std::string_view reason,
                       std::string error);

  void FreeSettledBatches();

  // The positions of the pending entries that were read from the log.
  [[nodiscard]] std::vector<PositionRange> ListPendingLogRanges() const;

  SettlementWrites TakeWrites() { return std::exchange(writes_, {}); }

  [[nodiscard]] bool empty() const { return batches_.empty(); }
  [[nodiscard]] bool has_writes() const { return !writes_.empty(); }
  [[nodiscard]] std::size_t memory_bytes(EntrySource source) const {
    return memory_bytes_[std::to_underlying(source)];
  }

 private:
  EntrySource SettleEntry(OutboxEntry& entry);

  std::list<TrackedBatch> batches_;
  bool has_settled_batch_ = false;
  std::array<std::size_t, 2> memory_bytes_{};  // Indexed by EntrySource.
  SettlementWrites writes_;
};

}  // namespace sidepost::relay
