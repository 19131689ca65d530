#include "relay/unread_ranges.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace sidepost::relay {

UnreadRanges::UnreadRanges(std::span<const PositionRange> stored) {
  SP_CHECK(!stored.empty() && stored.back().end == kUnboundedPosition);
  tail_ = stored.back().begin;
  for (const PositionRange& range : stored.first(stored.size() - 1)) {
    holes_.push_back({.range = range, .horizon = std::nullopt});
  }
}

void UnreadRanges::MarkRead(std::span<const LogPosition> positions, TransactionId snapshot_xmin) {
  // A non-empty read may have been truncated after its last position.
  const LogPosition covered_end = positions.empty() ? kUnboundedPosition : positions.back();
  std::vector<Hole> holes;
  const auto keep_if_open = [&](PositionRange range, std::optional<TransactionId> horizon) {
    const bool is_closed = horizon && *horizon <= snapshot_xmin && range.end <= covered_end;
    if (range.begin < range.end && !is_closed) {
      holes.push_back({.range = range, .horizon = horizon});
    }
  };
  auto position = positions.begin();
  // Keeps the gaps between the positions in `range`, and returns the start of its remainder.
  const auto split_at_positions = [&](PositionRange range, std::optional<TransactionId> horizon) {
    for (; position != positions.end() && *position < range.end; ++position) {
      keep_if_open({.begin = range.begin, .end = *position}, horizon);
      range.begin = *position + 1;
    }
    return range.begin;
  };
  for (const auto& [range, horizon] : holes_) {
    keep_if_open({.begin = split_at_positions(range, horizon), .end = range.end}, horizon);
  }
  tail_ = split_at_positions({.begin = tail_, .end = kUnboundedPosition}, std::nullopt);
  holes_ = std::move(holes);
}

void UnreadRanges::SetHorizon(TransactionId transaction_id) {
  for (Hole& hole : holes_) {
    hole.horizon = hole.horizon.value_or(transaction_id);
  }
}

bool UnreadRanges::NeedsHorizon() const {
  return std::ranges::any_of(holes_, [](const Hole& hole) { return !hole.horizon; });
}

std::vector<PositionRange> UnreadRanges::ListRanges(
    std::vector<PositionRange> additional_ranges) const {
  for (const Hole& hole : holes_) {
    additional_ranges.push_back(hole.range);
  }
  additional_ranges.push_back({.begin = tail_, .end = kUnboundedPosition});
  std::ranges::sort(additional_ranges, {}, &PositionRange::begin);
  std::vector<PositionRange> merged;
  for (const PositionRange& range : additional_ranges) {
    if (!merged.empty() && range.begin <= merged.back().end) {
      merged.back().end = std::max(merged.back().end, range.end);
    } else {
      merged.push_back(range);
    }
  }
  return merged;
}

}  // namespace sidepost::relay
