#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "relay/unread_ranges.h"

namespace sidepost::relay {

// Scans one topic's parked entries in position order. While the topic has any, its new entries are
// parked too, which preserves order. An entry that waits for a retry holds its key: the scan skips
// it and the key's later entries, and is restarted when the retry is due.
class ParkedScan {
 public:
  // Whether the topic has parked entries that are not queued for sending.
  [[nodiscard]] bool MustParkNewEntries() const { return has_unread_ || !held_positions_.empty(); }
  [[nodiscard]] bool has_unread() const { return has_unread_; }
  [[nodiscard]] LogPosition after() const { return after_; }
  [[nodiscard]] std::size_t hold_count() const { return held_positions_.size(); }

  // Rewinds the scan, if necessary, to include an entry that was parked at `position`.
  void IncludePosition(LogPosition position) {
    has_unread_ = true;
    after_ = std::min(after_, position - 1);
  }

  void Restart() {
    *this = {};
    has_unread_ = true;
  }

  // Advances the scan to `position`. Returns whether that entry may be sent.
  bool VisitEntry(LogPosition position, std::optional<std::string_view> key, bool is_held) {
    after_ = position;
    if (is_held) {
      held_positions_.insert(position);
      if (key) held_keys_.emplace(*key);
    }
    return !held_positions_.contains(position) && !(key && held_keys_.contains(*key));
  }

  void MarkEndReached() { has_unread_ = false; }

 private:
  bool has_unread_ = false;
  LogPosition after_ = 0;
  std::set<LogPosition> held_positions_;
  std::set<std::string, std::less<>> held_keys_;
};

}  // namespace sidepost::relay
