#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "dispatch/memory_limits.h"
#include "dispatch/queue_entry.h"

namespace sidepost::dispatch {

// The reads of a handler's queue in one round trip. No read returns rows of a key that has a hold.
struct ReadPlan {
  // Reads all keys of `shards` except `excluded_keys`, in position order.
  struct PositionScan {
    QueuePosition after_position = 0;
    ShardMask shards = 0;
    std::vector<OrderKey> excluded_keys;
  };
  // Reads one spilled key through the index on order_key.
  struct KeyScan {
    OrderKey key = 0;
    QueuePosition after_position = 0;
  };

  std::optional<PositionScan> position_scan;
  std::vector<KeyScan> key_scans;
  int max_position_scan_rows = 0;
  int max_rows_per_key_scan = 0;
  // Applies to the position scan, and separately to all key scans together.
  std::size_t max_bytes = 0;
};

struct PositionScanResult {
  std::vector<QueueEntry> entries;
  QueuePosition last_position = 0;  // `entries` has every matching row up to this position.
  bool has_more = false;
  std::size_t next_row_bytes = 0;  // The size of the first row past ReadPlan::max_bytes, if any.
};

struct KeyScanResult {
  OrderKey key = 0;
  std::vector<QueueEntry> entries;
  bool has_more = false;
  std::size_t next_row_bytes = 0;  // Set for the first row of all key scans past the byte limit.
};

// A ready key is listed in one of these, according to IsPoisonCandidate() of its first entry.
enum class ReadyQueue : std::uint8_t { kRegular, kPoisonCandidates };

// The rows of a handler's queue that are in memory, grouped by key, within a fixed Budget.
//
// A key is "busy" from Take() to ReleaseKey(), and "ready" if it has entries and is not busy. A key
// whose rows are not all buffered is "spilled": the position scan excludes it, and a key scan reads
// it whenever its buffered entries run out. A key with a million rows therefore delays no other
// key. A key that waits for a retry uses no memory; it has a row in the table `holds`.
class PrefetchBuffer {
 public:
  struct Budget {
    std::size_t max_rows = 8000;
    std::size_t max_bytes = 0;
  };
  explicit PrefetchBuffer(Budget budget) : budget_(budget) {}

  // Sets the shards to read and deliver. Adding a shard calls RestartScan().
  void SetShards(ShardMask shards);

  // Evicts all entries and resets cursor() to 0. Busy keys stay busy.
  void RestartScan();

  // Records that the queue may have rows after cursor().
  void MarkRowsAvailable() { has_unread_rows_ = true; }

  // The most that PlanReads(limit) reads. It exceeds `limit` if the next row is known to be larger.
  [[nodiscard]] std::size_t GetReadBytes(ReadLimit limit) const;

  // Requires IsReadDue(). Pass the results to AddScanResult(), or call RestartScan(), before the
  // next call.
  ReadPlan PlanReads(ReadLimit limit);
  void AddScanResult(PositionScanResult result);
  void AddScanResult(KeyScanResult result);

  // Schedules a key scan from `position`, after the hold on `key` was deleted.
  void ResumeKey(OrderKey key, QueuePosition position);

  // Evicts the entries of busy keys, which frees capacity for other keys.
  void SpillBusyKeys();

  // Evicts all entries. Those of busy keys are not read again until the key is released.
  void EvictEntries();

  // Makes the next plan read the first row of `key`, even without HasCapacity().
  void RequestProbeKey(OrderKey key) { probe_key_ = key; }

  // Moves the newest untried entry of ReadyQueue::kRegular, if there is one, to its front.
  void PromoteProbeEntry();

  // Returns the first entry of the oldest key in `queue`, or nullptr if `queue` is empty.
  [[nodiscard]] const QueueEntry* Peek(ReadyQueue queue) const;

  // Removes the entry that Peek() returns, and marks its key busy.
  QueueEntry Take(ReadyQueue queue);

  // Clears the key's busy flag. If `is_still_queued`, the row of `attempt` is read again before any
  // later row of its key.
  void ReleaseKey(const DeliveryAttempt& attempt, bool is_still_queued);

  [[nodiscard]] QueuePosition cursor() const { return cursor_; }
  [[nodiscard]] ShardMask shards() const { return shards_; }
  // The length of ReadyQueue::kRegular.
  [[nodiscard]] std::size_t ready_key_count() const { return ready_keys_.size(); }
  [[nodiscard]] std::size_t row_count() const { return row_count_; }
  // The sum of QueueEntry::wire_bytes, and of QueueEntry::GetPrivateBytes().
  [[nodiscard]] std::size_t byte_count() const { return byte_count_; }
  [[nodiscard]] std::size_t private_bytes() const { return private_bytes_; }
  [[nodiscard]] bool empty() const { return row_count_ == 0 && spilled_keys_.empty(); }
  [[nodiscard]] bool NeedsRead() const {
    return (has_unread_rows_ && shards_ != 0) || !pending_key_scans_.empty();
  }
  [[nodiscard]] bool IsReadDue() const { return (NeedsRead() && HasCapacity()) || probe_key_; }
  // Whether the budget has space for one more read.
  [[nodiscard]] bool HasCapacity() const;
  // How many more ResumeKey() calls the budget allows.
  [[nodiscard]] std::size_t GetResumeCapacity() const;

 private:
  struct KeyState {
    std::list<QueueEntry> entries;
    QueuePosition last_read_position = 0;
    bool is_busy = false;
    bool is_spilled = false;
    bool is_scan_pending =
        false;  // In pending_key_scans_, or in a ReadPlan that has no result yet.
  };

  [[nodiscard]] std::size_t GetMaxScanBytes(ReadLimit limit) const;
  void PlanProbeKeyScan(OrderKey key, ReadPlan& plan);
  void AppendEntry(KeyState& state, QueueEntry entry);
  void SpillKey(OrderKey key, KeyState& state, QueuePosition last_read_position);
  void ScheduleKey(OrderKey key, KeyState& state);
  void EvictShards(ShardMask shards);

  Budget budget_;
  ShardMask shards_ = 0;
  QueuePosition cursor_ = 0;
  bool has_unread_rows_ = true;
  std::size_t row_count_ = 0;
  std::size_t byte_count_ = 0;
  std::size_t private_bytes_ = 0;
  // The size of the row at which each kind of scan last reached its byte limit.
  std::size_t next_position_row_bytes_ = 0;
  std::size_t next_key_row_bytes_ = 0;
  std::optional<OrderKey> probe_key_;
  std::unordered_map<OrderKey, KeyState> key_states_;
  std::unordered_set<OrderKey> spilled_keys_;
  std::deque<OrderKey> ready_keys_;
  std::deque<OrderKey> poison_candidate_keys_;
  std::deque<OrderKey> pending_key_scans_;
};

}  // namespace sidepost::dispatch
