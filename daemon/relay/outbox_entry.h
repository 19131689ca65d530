#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "envelope/writer.h"
#include "relay/unread_ranges.h"

namespace sidepost::relay {

struct TrackedBatch;

// A log entry with its outbox row. Its views point into the storage of its EntryBatch.
struct OutboxEntry {
  LogPosition position = 0;
  Timestamp committed_at{};
  std::size_t bytes = 0;
  std::string_view topic{};

  // Both are set only for a parked entry. It is held until its next attempt is due.
  int failed_attempts = 0;
  bool is_held = false;

  // False if the outbox row was deleted, or was too large to read. `event.id` is always set.
  bool has_event = false;
  envelope::Event event{};

  // Set by PendingEntryTracker: non-null from AddBatch() until the entry is settled.
  TrackedBatch* pending_in = nullptr;
};

// The entries of one read, in position order.
struct EntryBatch {
  std::vector<OutboxEntry> entries;
  std::shared_ptr<const void> storage;
};

}  // namespace sidepost::relay
