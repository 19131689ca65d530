#include "relay/pending_entry_tracker.h"

#include "base/check.h"

namespace sidepost::relay {

std::span<OutboxEntry> PendingEntryTracker::AddBatch(EntryBatch batch, EntrySource source) {
  if (batch.entries.empty()) return {};
  TrackedBatch& tracked =
      batches_.emplace_back(TrackedBatch{.content = std::move(batch), .source = source});
  tracked.pending_count = tracked.content.entries.size();
  for (OutboxEntry& entry : tracked.content.entries) {
    entry.pending_in = &tracked;
    tracked.memory_bytes += kEntryOverheadBytes + (entry.has_event ? entry.bytes : 0);
  }
  memory_bytes_[std::to_underlying(source)] += tracked.memory_bytes;
  return tracked.content.entries;
}

void PendingEntryTracker::FinishEntry(std::string_view topic, OutboxEntry& entry) {
  if (SettleEntry(entry) == EntrySource::kParked) {
    writes_.parked.deletes.push_back({.topic = topic, .position = entry.position});
  }
}

void PendingEntryTracker::ParkEntry(std::string_view topic, OutboxEntry& entry) {
  if (SettleEntry(entry) == EntrySource::kLog) {
    writes_.parked.inserts.push_back({.topic = topic, .position = entry.position});
  }
}

void PendingEntryTracker::HoldEntry(std::string_view topic, OutboxEntry& entry,
                                    Duration retry_delay, std::string error) {
  SettleEntry(entry);
  writes_.parked.holds.push_back({.key = {.topic = topic, .position = entry.position},
                                  .failed_attempts = entry.failed_attempts + 1,
                                  .retry_delay = retry_delay,
                                  .error = std::move(error)});
}

void PendingEntryTracker::DeadLetterEntry(std::string_view topic, OutboxEntry& entry,
                                          std::string_view reason, std::string error) {
  writes_.dead_letters.push_back({.topic = topic,
                                  .id = entry.event.id,
                                  .reason = reason,
                                  .error = std::move(error),
                                  .failed_attempts = entry.failed_attempts + 1});
  FinishEntry(topic, entry);
}

EntrySource PendingEntryTracker::SettleEntry(OutboxEntry& entry) {
  TrackedBatch* batch = std::exchange(entry.pending_in, nullptr);
  SP_CHECK(batch != nullptr && batch->pending_count > 0);
  if (--batch->pending_count == 0) has_settled_batch_ = true;
  return batch->source;
}

void PendingEntryTracker::FreeSettledBatches() {
  if (!std::exchange(has_settled_batch_, false)) return;
  batches_.remove_if([this](const TrackedBatch& batch) {
    if (batch.pending_count > 0) return false;
    memory_bytes_[std::to_underlying(batch.source)] -= batch.memory_bytes;
    return true;
  });
}

std::vector<PositionRange> PendingEntryTracker::ListPendingLogRanges() const {
  std::vector<PositionRange> ranges;
  for (const TrackedBatch& batch : batches_) {
    if (batch.source != EntrySource::kLog) continue;
    for (const OutboxEntry& entry : batch.content.entries) {
      if (entry.pending_in == nullptr) continue;
      if (ranges.empty() || ranges.back().end != entry.position) {
        ranges.push_back({.begin = entry.position, .end = entry.position});
      }
      ++ranges.back().end;
    }
  }
  return ranges;
}

}  // namespace sidepost::relay
