#include "dispatch/prefetch_buffer.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace sidepost::dispatch {
namespace {

// One read returns at most 1 / kReadsPerBudget of the budget.
constexpr std::size_t kReadsPerBudget = 4;
constexpr std::size_t kMaxRowsPerKeyScan = 256;

}  // namespace

void PrefetchBuffer::SetShards(ShardMask shards) {
  const ShardMask previous_shards = std::exchange(shards_, shards);
  if ((shards & ~previous_shards) != 0) {
    RestartScan();
  } else if (shards != previous_shards) {
    EvictShards(~shards);
  }
}

void PrefetchBuffer::RestartScan() {
  EvictShards(kAllShards);
  SP_CHECK(row_count_ == 0 && byte_count_ == 0 && private_bytes_ == 0);
  cursor_ = 0;
  has_unread_rows_ = true;
}

void PrefetchBuffer::EvictShards(ShardMask shards) {
  const auto is_evicted = [shards](OrderKey key) { return ContainsKey(shards, key); };
  for (auto* queue : {&ready_keys_, &poison_candidate_keys_, &pending_key_scans_}) {
    std::erase_if(*queue, is_evicted);
  }
  for (auto it = key_states_.begin(); it != key_states_.end();) {
    auto& [key, state] = *it;
    if (is_evicted(key)) SpillKey(key, state, 0);
    if (is_evicted(key) && !state.is_busy) {
      spilled_keys_.erase(key);
      it = key_states_.erase(it);
    } else {
      ++it;
    }
  }
}

bool PrefetchBuffer::HasCapacity() const {
  return row_count_ <= budget_.max_rows - budget_.max_rows / kReadsPerBudget &&
         byte_count_ <= budget_.max_bytes - budget_.max_bytes / kReadsPerBudget;
}

std::size_t PrefetchBuffer::GetResumeCapacity() const {
  const std::size_t limit = budget_.max_rows / kReadsPerBudget / 2;
  return limit - std::min(limit, pending_key_scans_.size());
}

std::size_t PrefetchBuffer::GetMaxScanBytes(ReadLimit limit) const {
  return std::max({std::min(limit.max_bytes, budget_.max_bytes / kReadsPerBudget),
                   has_unread_rows_ ? next_position_row_bytes_ : 0,
                   pending_key_scans_.empty() ? 0 : next_key_row_bytes_});
}

std::size_t PrefetchBuffer::GetReadBytes(ReadLimit limit) const {
  return GetMaxScanBytes(limit) * (has_unread_rows_ && !pending_key_scans_.empty() ? 2 : 1);
}

ReadPlan PrefetchBuffer::PlanReads(ReadLimit limit) {
  SP_CHECK(IsReadDue());
  const std::size_t max_rows = std::min(limit.max_rows, budget_.max_rows / kReadsPerBudget);
  ReadPlan plan{.max_position_scan_rows = static_cast<int>(max_rows),
                .max_bytes = GetMaxScanBytes(limit)};
  if (const auto probe_key = std::exchange(probe_key_, std::nullopt)) {
    PlanProbeKeyScan(*probe_key, plan);
    return plan;
  }
  // A position scan can cause more keys to spill, so it is deferred until all pending key scans fit
  // in one plan.
  if (has_unread_rows_ && shards_ != 0 && pending_key_scans_.size() <= max_rows) {
    has_unread_rows_ = false;
    plan.position_scan = {.after_position = cursor_,
                          .shards = shards_,
                          .excluded_keys = {spilled_keys_.begin(), spilled_keys_.end()}};
  }
  while (!pending_key_scans_.empty() && plan.key_scans.size() < max_rows) {
    const OrderKey key = pending_key_scans_.front();
    pending_key_scans_.pop_front();
    plan.key_scans.push_back({key, key_states_.at(key).last_read_position});
  }
  plan.max_rows_per_key_scan = static_cast<int>(std::clamp<std::size_t>(
      max_rows / std::max<std::size_t>(spilled_keys_.size(), 1), 1, kMaxRowsPerKeyScan));
  return plan;
}

// Probes can exceed the budget by one row, and by as many spilled keys as GetResumeCapacity().
void PrefetchBuffer::PlanProbeKeyScan(OrderKey key, ReadPlan& plan) {
  if (!ContainsKey(shards_, key) || key_states_.contains(key) || GetResumeCapacity() == 0 ||
      row_count_ > budget_.max_rows) {
    return;
  }
  KeyState& state = key_states_[key];
  SpillKey(key, state, 0);
  state.is_scan_pending = true;
  plan.key_scans.push_back({key, 0});
  plan.max_rows_per_key_scan = 1;
}

void PrefetchBuffer::AddScanResult(PositionScanResult result) {
  next_position_row_bytes_ = result.next_row_bytes;
  cursor_ = std::max(cursor_, result.last_position);
  has_unread_rows_ |= result.has_more;
  for (QueueEntry& entry : result.entries) {
    const OrderKey key = entry.attempt.key;
    KeyState& state = key_states_[key];
    // A key scan may already have read past this position.
    if (state.is_spilled || entry.attempt.position <= state.last_read_position) continue;
    AppendEntry(state, std::move(entry));
    if (state.entries.size() == 1) ScheduleKey(key, state);
  }
}

void PrefetchBuffer::AddScanResult(KeyScanResult result) {
  KeyState& state = key_states_.at(result.key);
  SP_CHECK(state.is_scan_pending && !state.is_busy);
  // The limit only grows until a scan returns a row, because the keys' order changes between plans.
  if (!result.entries.empty()) next_key_row_bytes_ = 0;
  next_key_row_bytes_ = std::max(next_key_row_bytes_, result.next_row_bytes);
  for (QueueEntry& entry : result.entries) AppendEntry(state, std::move(entry));
  state.is_scan_pending = false;
  state.is_spilled = result.has_more;
  if (!state.is_spilled) spilled_keys_.erase(result.key);
  ScheduleKey(result.key, state);
}

void PrefetchBuffer::ResumeKey(OrderKey key, QueuePosition position) {
  const auto [it, is_new] = key_states_.try_emplace(key);
  KeyState& state = it->second;
  // A key that had a hold is in key_states_ only if it is busy or spilled.
  SpillKey(key, state, is_new ? position - 1 : std::min(state.last_read_position, position - 1));
  ScheduleKey(key, state);
}

void PrefetchBuffer::SpillBusyKeys() {
  for (auto& [key, state] : key_states_) {
    if (state.is_busy && !state.entries.empty()) {
      SpillKey(key, state, state.entries.front().attempt.position - 1);
    }
  }
}

void PrefetchBuffer::EvictEntries() {
  SpillBusyKeys();
  if (row_count_ > 0) RestartScan();
}

void PrefetchBuffer::PromoteProbeEntry() {
  const auto best_key = std::ranges::max_element(ready_keys_, {}, [this](OrderKey key) {
    const DeliveryAttempt& attempt = key_states_.at(key).entries.front().attempt;
    return attempt.failure_count == 0 ? attempt.position : 0;
  });
  if (best_key != ready_keys_.end()) std::rotate(ready_keys_.begin(), best_key, best_key + 1);
}

const QueueEntry* PrefetchBuffer::Peek(ReadyQueue queue) const {
  const auto& keys = queue == ReadyQueue::kRegular ? ready_keys_ : poison_candidate_keys_;
  return keys.empty() ? nullptr : &key_states_.at(keys.front()).entries.front();
}

QueueEntry PrefetchBuffer::Take(ReadyQueue queue) {
  auto& keys = queue == ReadyQueue::kRegular ? ready_keys_ : poison_candidate_keys_;
  SP_CHECK(!keys.empty());
  KeyState& state = key_states_.at(keys.front());
  SP_CHECK(!state.is_busy && !state.entries.empty());  // At most one delivery per key.
  keys.pop_front();
  QueueEntry entry = std::move(state.entries.front());
  state.entries.pop_front();
  state.is_busy = true;
  --row_count_;
  byte_count_ -= entry.wire_bytes;
  private_bytes_ -= entry.GetPrivateBytes();
  return entry;
}

void PrefetchBuffer::ReleaseKey(const DeliveryAttempt& attempt, bool is_still_queued) {
  KeyState& state = key_states_.at(attempt.key);
  SP_CHECK(state.is_busy);  // Exactly one settlement per Take().
  state.is_busy = false;
  if (is_still_queued) {
    SpillKey(attempt.key, state, std::min(state.last_read_position, attempt.position - 1));
  }
  ScheduleKey(attempt.key, state);
}

void PrefetchBuffer::AppendEntry(KeyState& state, QueueEntry entry) {
  ++row_count_;
  byte_count_ += entry.wire_bytes;
  private_bytes_ += entry.GetPrivateBytes();
  state.last_read_position = entry.attempt.position;
  state.entries.push_back(std::move(entry));
}

void PrefetchBuffer::SpillKey(OrderKey key, KeyState& state, QueuePosition last_read_position) {
  row_count_ -= state.entries.size();
  for (const QueueEntry& entry : state.entries) {
    byte_count_ -= entry.wire_bytes;
    private_bytes_ -= entry.GetPrivateBytes();
  }
  state.entries.clear();
  state.last_read_position = last_read_position;
  state.is_spilled = true;
  spilled_keys_.insert(key);
}

// Appends `key` to a ready queue or to pending_key_scans_, or erases its state if there is nothing
// to deliver or read. `key` must not be in a ready queue.
void PrefetchBuffer::ScheduleKey(OrderKey key, KeyState& state) {
  if (state.is_busy || state.is_scan_pending) return;
  if (!state.entries.empty()) {
    (state.entries.front().IsPoisonCandidate() ? poison_candidate_keys_ : ready_keys_)
        .push_back(key);
  } else if (state.is_spilled && ContainsKey(shards_, key)) {
    state.is_scan_pending = true;
    pending_key_scans_.push_back(key);
  } else {
    if (state.is_spilled) spilled_keys_.erase(key);
    key_states_.erase(key);
  }
}

}  // namespace sidepost::dispatch
