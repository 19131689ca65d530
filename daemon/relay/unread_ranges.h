#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

namespace sidepost::relay {

using LogPosition = std::int64_t;
using TransactionId = std::int64_t;  // An xid8, which does not wrap around.

inline constexpr LogPosition kUnboundedPosition = std::numeric_limits<LogPosition>::max();

// The half-open interval [begin, end).
struct PositionRange {
  LogPosition begin;
  LogPosition end;

  bool operator==(const PositionRange&) const = default;
};

// The log positions that have not been read: holes left by open or rolled-back transactions, then
// the unbounded tail.
//
// A writer is assigned its transaction id before it allocates a position. So a hole's horizon, a
// transaction id assigned after the hole was seen, exceeds the id of any writer that could fill it.
// A hole closes when a read with snapshot_xmin >= horizon finds no row in it.
class UnreadRanges {
 public:
  // `stored` is ascending and ends with the tail.
  explicit UnreadRanges(std::span<const PositionRange> stored);

  // Applies one read of the lowest visible rows of all ranges. Removes `positions` (ascending),
  // turns the gaps between them into holes, and closes holes that can no longer be filled.
  // `snapshot_xmin` is from a snapshot no later than that of the read.
  void MarkRead(std::span<const LogPosition> positions, TransactionId snapshot_xmin);

  // Sets the horizon of each hole without one. `transaction_id` was assigned after the last read.
  void SetHorizon(TransactionId transaction_id);
  [[nodiscard]] bool NeedsHorizon() const;

  // The union of the unread ranges and `additional_ranges` (in any order), sorted and merged.
  [[nodiscard]] std::vector<PositionRange> ListRanges(
      std::vector<PositionRange> additional_ranges = {}) const;

 private:
  struct Hole {
    PositionRange range;
    std::optional<TransactionId> horizon;
  };

  std::vector<Hole> holes_;
  LogPosition tail_ = 0;
};

}  // namespace sidepost::relay
