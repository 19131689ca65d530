#include "relay/log_scan.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/check.h"

namespace sidepost::relay {
namespace {

std::size_t SumEntryBytes(const EntryBatch& batch) {
  std::size_t bytes = 0;
  for (const OutboxEntry& entry : batch.entries) bytes += entry.bytes;
  return bytes;
}

}  // namespace

bool IsTruncated(const EntryBatch& batch, std::size_t row_limit, std::size_t byte_limit) {
  SP_CHECK(batch.entries.size() <= row_limit);
  return batch.entries.size() == row_limit || SumEntryBytes(batch) >= byte_limit;
}

LogScan::LogScan(const CoreOptions& options, const InitialState& state)
    : options_(options),
      unread_ranges_(state.cursor),
      watermark_(state.watermark),
      row_limit_(options.max_read_rows) {}

command::ReadLog LogScan::BuildReadCommand() const {
  return {.ranges = unread_ranges_.ListRanges(),
          .row_limit = row_limit_,
          .byte_limit = options_.max_read_bytes,
          .is_by_ctid = can_read_by_ctid_,
          .watermark = watermark_,
          .produce_batches = {}};
}

bool LogScan::ApplyRead(const std::optional<EntryBatch>& batch, TransactionId snapshot_xmin) {
  const TransactionId xmin_before_read = std::exchange(snapshot_xmin_, snapshot_xmin);
  can_read_by_ctid_ = false;
  if (!batch) return true;

  const std::vector<OutboxEntry>& entries = batch->entries;
  std::vector<LogPosition> positions(entries.size());
  std::ranges::transform(entries, positions.begin(), &OutboxEntry::position);
  unread_ranges_.MarkRead(positions, xmin_before_read);
  if (!entries.empty() && entries.back().position > watermark_.position) {
    watermark_ = {.position = entries.back().position, .committed_at = entries.back().committed_at};
  }
  if (!IsTruncated(*batch, row_limit_, options_.max_read_bytes)) return false;

  can_read_by_ctid_ = std::ranges::all_of(
      entries, [](const OutboxEntry& entry) { return entry.bytes <= kMaxCtidRowBytes; });
  // The number of rows of this average size that reach max_read_bytes. More would be discarded.
  row_limit_ = std::min(options_.max_read_rows, 1 + (entries.size() * options_.max_read_bytes /
                                                     (1 + SumEntryBytes(*batch))));
  return true;
}

}  // namespace sidepost::relay
