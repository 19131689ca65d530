#pragma once

#include <cstddef>
#include <optional>

#include "relay/commands.h"
#include "relay/events.h"
#include "relay/outbox_entry.h"
#include "relay/unread_ranges.h"

namespace sidepost::relay {

// Whether a read may have stopped at one of its limits, before the last visible row.
bool IsTruncated(const EntryBatch& batch, std::size_t row_limit, std::size_t byte_limit);

// The part of RelayCore that tracks which log positions are unread, and chooses the size and the
// method of the next read.
class LogScan {
 public:
  LogScan(const CoreOptions& options, const InitialState& state);

  [[nodiscard]] command::ReadLog BuildReadCommand() const;

  // Marks the entries of `batch` as read, and returns whether more may be visible. `snapshot_xmin`
  // is from after the read.
  bool ApplyRead(const std::optional<EntryBatch>& batch, TransactionId snapshot_xmin);

  [[nodiscard]] UnreadRanges& unread_ranges() { return unread_ranges_; }
  [[nodiscard]] const UnreadRanges& unread_ranges() const { return unread_ranges_; }
  [[nodiscard]] const ReadWatermark& watermark() const { return watermark_; }

 private:
  const CoreOptions& options_;
  UnreadRanges unread_ranges_;
  ReadWatermark watermark_;
  TransactionId snapshot_xmin_ = 0;  // From before the next read.
  std::size_t row_limit_;
  bool can_read_by_ctid_ = false;  // The last read was truncated, and had only small rows.
};

}  // namespace sidepost::relay
