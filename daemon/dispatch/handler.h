#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "config/topology.h"
#include "dispatch/delivery_transport.h"
#include "dispatch/handler_metrics.h"
#include "dispatch/queue_step.h"
#include "dispatch/rebalance.h"
#include "dispatch/scheduler.h"
#include "dispatch/shard_ownership.h"
#include "telemetry/tracing.h"

namespace sidepost::dispatch {

// The state of one handler on this replica. Connects its Scheduler to its shards, its transports
// and its queue steps. Guarded by the dispatcher's mutex.
class Handler {
 public:
  // `name`, `settings` and `total_send_account` must outlive the handler.
  Handler(const std::string& name, const config::HandlerSettings& settings,
          PrefetchBuffer::Budget budget, MemoryAccount& total_send_account)
      : name_(name),
        settings_(settings),
        total_send_account_(total_send_account),
        send_account_(kMaxSendBytesPerHandler, &total_send_account),
        scheduler_(settings, budget),
        metrics_(name, settings) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const config::HandlerSettings& settings() const { return settings_; }
  [[nodiscard]] Scheduler& scheduler() { return scheduler_; }
  [[nodiscard]] const ShardOwnership& ownership() const { return ownership_; }

  void AttachTransport(TransportId id, DeliveryTransport& transport, TransportLimits limits);
  void DetachTransport(TransportId id, DisconnectReason reason, Instant now);

  // Sends batches until no ready entry, writable transport, quota or memory remains.
  void SendDeliveries(Instant now);

  // Disconnects the transports that have not completed a send within ack_timeout.
  void CancelStalledSends(Instant now);

  // Starts no further delivery. Each shard is released once its deliveries are settled.
  void Close() { is_closed_ = true; }

  // Follow BuildRebalanceRequest() with ApplyRebalanceResult(), and PlanStep() with
  // ApplyStepResult(). If the round trip fails, call ResetAfterError() in place of both.
  [[nodiscard]] bool NeedsRebalance() const;
  RebalanceRequest BuildRebalanceRequest(Scheduler::FailoverState failover, Instant now);
  void ApplyRebalanceResult(const RebalanceResult& result, Instant now);
  QueueStep PlanStep(Instant now, ReadAllowance& allowance);
  void ApplyStepResult(QueueStep step, QueueStepResult result, Instant now);
  void ResetAfterError(QueueStep failed_step);

  [[nodiscard]] Instant GetNextStepTime();
  [[nodiscard]] bool IsAttached() const {
    return !is_closed_ && scheduler_.CountActiveTransports() > 0;
  }

 private:
  [[nodiscard]] SendLimit GetSendLimit() const;
  [[nodiscard]] Participation GetParticipation() const;
  [[nodiscard]] ShardMask GetActiveShards() const;
  [[nodiscard]] ShardMask GetRetainedShards() const;
  void ScheduleHoldCheck(std::optional<Duration> due_in, Instant now);
  std::string_view StartSpan(const QueueEntry& entry);

  const std::string& name_;
  const config::HandlerSettings& settings_;
  const MemoryAccount& total_send_account_;
  MemoryAccount send_account_;
  Scheduler scheduler_;
  ShardOwnership ownership_;
  HandlerMetrics metrics_;
  std::map<TransportId, DeliveryTransport*> transports_;
  std::unordered_map<std::int64_t, telemetry::Span> spans_;  // By nonce.
  RebalanceResult last_rebalance_;
  bool is_last_rebalance_valid_ = false;
  bool was_attached_at_rebalance_ = false;  // IsAttached() at the last RebalanceRequest.
  bool was_open_at_rebalance_ = false;
  std::optional<std::uint64_t> probe_count_at_key_lookup_;
  bool is_closed_ = false;
  Instant next_hold_check_ = Instant::max();
};

}  // namespace sidepost::dispatch
