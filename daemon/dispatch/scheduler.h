#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "config/topology.h"
#include "dispatch/circuit_breaker.h"
#include "dispatch/conflict_detector.h"
#include "dispatch/memory_limits.h"
#include "dispatch/prefetch_buffer.h"
#include "dispatch/queue_entry.h"
#include "dispatch/settlement.h"
#include "dispatch/shard_borrower.h"

namespace sidepost::dispatch {

using TransportId = std::uint64_t;

struct TransportLimits {
  std::size_t max_in_flight = 1;
  std::size_t max_batch_bytes = 0;
};

// Assigns one handler's messages to transports, and converts outcomes, timeouts and disconnects to
// settlements. A pure state machine: its inputs are events and the time, and it performs no I/O.
//
// Each entry taken from the prefetch buffer produces exactly one settlement, and its key stays busy
// until that settlement is committed.
class Scheduler {
 public:
  struct Batch {
    TransportId transport_id = 0;
    std::vector<QueueEntry> entries;
  };

  // `settings` must outlive the scheduler.
  Scheduler(const config::HandlerSettings& settings, PrefetchBuffer::Budget budget)
      : settings_(settings),
        buffer_(budget),
        breaker_(settings.circuit_breaker, settings.ack_timeout) {}

  [[nodiscard]] PrefetchBuffer& buffer() { return buffer_; }
  [[nodiscard]] const CircuitBreaker& breaker() const { return breaker_; }

  // How many deliveries may start at `now`. Every limit on a handler's rate applies here.
  [[nodiscard]] std::size_t GetDeliveryQuota(Instant now) const;

  // Applies the failover policy's decision; call it before each rebalance. A replica yields its
  // shards while its breaker is open and a peer's is closed.
  struct FailoverState {
    bool has_healthy_peer = false;
    bool is_yielding = false;
  };
  void UpdateFailover(FailoverState state, bool owns_target_shard, Instant now);
  [[nodiscard]] bool is_yielding() const { return borrower_.has_value(); }
  [[nodiscard]] bool is_borrowing() const { return borrower_ && borrower_->is_borrowing(); }

  // A transport is assigned one batch after each MarkWritable(), and none after DrainTransport().
  void AttachTransport(TransportId id, TransportLimits limits);
  void MarkWritable(TransportId id);
  void DrainTransport(TransportId id);
  void DetachTransport(TransportId id, DisconnectReason reason, Instant now);

  // Moves ready entries in flight, each with the deadline `now + ack_timeout`.
  std::vector<Batch> AssignBatches(Instant now, SendLimit send_limit);

  // Whether the SendLimit of the last AssignBatches() left a ready entry unassigned.
  [[nodiscard]] bool is_send_blocked() const { return is_send_blocked_; }

  // If no delivery with `outcome.nonce` is in flight, the outcome cannot change its queue row.
  void HandleOutcome(Outcome outcome, Instant now);

  // Fails the in-flight deliveries whose deadline is at or before `now`.
  void ExpireDeliveries(Instant now);

  // Ends every in-flight delivery with Action::kRelease.
  void ReleaseAllDeliveries();

  // Sets is_attempt_exempt on every in-flight delivery and pending settlement.
  void ExemptPendingAttempts();

  // Sets is_token_shared on the in-flight deliveries and pending settlements of `lost_shards`.
  void MarkTokensShared(ShardMask lost_shards);

  // Returns the settlements to write at `now`. Pass each to HandleSettlementResult(), or to
  // EnqueueSettlement() if the write failed. Settlements outside `owned_shards` are discarded, and
  // the shard's owner redelivers their messages. `jitter` is in [0, 1].
  std::vector<Settlement> TakeSettlements(Instant now, ShardMask owned_shards, double jitter);
  void HandleSettlementResult(Settlement settlement, SettlementResult result, Instant now);
  void EnqueueSettlement(Settlement settlement);

  // Returns buffer().PlanReads() if `allowance` grants it. First spills the busy keys if
  // IsStarved() and nothing was read for kStarvationTimeout.
  ReadPlan PlanReads(Instant now, ReadAllowance& allowance);

  // Whether a delivery could start at `now`, but no entry is ready.
  [[nodiscard]] bool IsIdle(Instant now) const;

  // The earliest time at which ExpireDeliveries(), TakeSettlements() or PlanReads() has work.
  [[nodiscard]] Instant GetNextStepTime() const;

  // The shards with an unsettled delivery. Rows that the application has locked do not count: the
  // row lock preserves their order under any shard owner. After a nack or reject they do count,
  // because only this replica can detect the conflict.
  [[nodiscard]] ShardMask GetBusyShards() const;

  // Excludes the transports that are draining.
  [[nodiscard]] std::size_t CountActiveTransports() const;
  [[nodiscard]] std::size_t in_flight_count() const { return in_flight_.size(); }

 private:
  using Action = Settlement::Action;
  using Cause = Settlement::Cause;

  struct TransportState {
    TransportLimits limits;
    std::size_t in_flight_count = 0;
    bool is_writable = false;
    bool is_draining = false;
    bool has_poison_candidate = false;

    [[nodiscard]] bool HasCapacity() const {
      return is_writable && !is_draining && !has_poison_candidate &&
             in_flight_count < limits.max_in_flight;
    }
    [[nodiscard]] bool CanAccept(const QueueEntry& entry) const {
      return !is_draining && limits.max_batch_bytes >= entry.wire_bytes;
    }
  };
  struct InFlightDelivery {
    DeliveryAttempt attempt;
    TransportId transport_id = 0;
    Instant sent_at;
    Instant deadline;
    bool is_attempt_exempt = false;
    bool is_token_shared = false;
  };
  using InFlightMap = std::unordered_map<std::int64_t, InFlightDelivery>;  // By nonce.

  const TransportState* AssignPoisonCandidates(Instant now, std::vector<Batch>& batches);
  Batch BuildBatch(TransportId id, TransportState& transport, ReadyQueue queue,
                   std::size_t max_entries, Instant now);
  bool SettleIfUndeliverable(ReadyQueue queue);
  InFlightMap::iterator EndDelivery(InFlightMap::iterator delivery, Settlement settlement);
  [[nodiscard]] bool IsAwaitingFailover(const Settlement& settlement) const;
  [[nodiscard]] bool HasFreeTransport() const;
  void RecordInBreaker(const Settlement& settlement, SettlementResult result, Instant now);
  void ApplyRetryPolicy(Settlement& settlement, double jitter) const;
  [[nodiscard]] bool IsStarved() const;
  [[nodiscard]] std::size_t GetMaxBatchBytes() const;
  [[nodiscard]] Instant GetSettlementFlushTime() const;

  const config::HandlerSettings& settings_;
  PrefetchBuffer buffer_;
  CircuitBreaker breaker_;
  std::optional<ShardBorrower> borrower_;  // Set while the replica is yielding.
  bool has_healthy_peer_ = false;
  ConflictDetector conflict_detector_;
  SendLimit send_limit_;  // What remains in the current AssignBatches().
  bool is_send_blocked_ = false;
  std::map<TransportId, TransportState> transports_;
  std::size_t round_robin_offset_ = 0;
  InFlightMap in_flight_;
  Instant next_expiry_check_ = Instant::max();  // When ExpireDeliveries() next scans in_flight_.
  std::vector<Settlement> pending_settlements_;
  Instant ack_linger_deadline_;  // Set only while every pending settlement IsBulk().
  Instant last_read_at_;
  Instant next_read_at_;  // When to ask again for a read that the allowance did not grant.
};

}  // namespace sidepost::dispatch
