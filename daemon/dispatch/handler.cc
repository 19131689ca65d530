#include "dispatch/handler.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/random.h"
#include "dispatch/token.h"

namespace sidepost::dispatch {
namespace {

// The polling interval for a hold that is due but locked by another transaction.
constexpr Duration kLockedHoldPollInterval = std::chrono::milliseconds(20);

}  // namespace

void Handler::AttachTransport(TransportId id, DeliveryTransport& transport,
                              TransportLimits limits) {
  transports_[id] = &transport;
  scheduler_.AttachTransport(id, limits);
}

void Handler::DetachTransport(TransportId id, DisconnectReason reason, Instant now) {
  transports_.erase(id);
  scheduler_.DetachTransport(id, is_closed_ ? DisconnectReason::kGraceful : reason, now);
}

SendLimit Handler::GetSendLimit() const {
  const std::size_t used_bytes = send_account_.used_bytes();
  const std::size_t total_available_bytes = total_send_account_.GetAvailableBytes();
  const std::size_t guaranteed_bytes =
      kMinSendBytesPerHandler - std::min(kMinSendBytesPerHandler, used_bytes);
  return {.max_bytes = std::min(send_account_.GetAvailableBytes(),
                                std::max(total_available_bytes, guaranteed_bytes)),
          .admits_one = used_bytes == 0 && total_available_bytes > 0};
}

void Handler::CancelStalledSends(Instant now) {
  for (const auto& [id, transport] : transports_) {
    transport->CancelStalledSend(now - settings_.ack_timeout);
  }
}

void Handler::SendDeliveries(Instant now) {
  for (bool should_assign = !is_closed_; std::exchange(should_assign, false);) {
    for (const Scheduler::Batch& batch : scheduler_.AssignBatches(now, GetSendLimit())) {
      const Timestamp deadline = GetWallTime() + settings_.ack_timeout;
      std::vector<Delivery> deliveries;
      deliveries.reserve(batch.entries.size());
      for (const QueueEntry& entry : batch.entries) {
        const std::string_view traceparent = StartSpan(entry);
        deliveries.push_back({.entry = &entry,
                              .token = FormatToken(last_rebalance_.handler_id, entry.attempt,
                                                   entry.message.fields.traceparent, traceparent),
                              .traceparent = traceparent,
                              .deadline = deadline,
                              .send_account = &send_account_});
      }
      if (transports_.at(batch.transport_id)->SendBatch(deliveries)) {
        scheduler_.MarkWritable(batch.transport_id);
        should_assign = true;
      }
    }
  }
  metrics_.SetGauges(scheduler_.CountActiveTransports(), scheduler_.in_flight_count());
}

// Starts the attempt's span if tracing is enabled. Returns the traceparent for the Delivery.
std::string_view Handler::StartSpan(const QueueEntry& entry) {
  const Message& message = entry.message;
  if (!telemetry::IsTracingEnabled()) return message.fields.traceparent;
  telemetry::Span& span = spans_[entry.attempt.nonce];
  span = telemetry::Span::Start(telemetry::SpanKind::kProcess, message.fields.traceparent,
                                {.topic = entry.attempt.topic,
                                 .id = message.id,
                                 .type = message.type,
                                 .correlation_id = message.fields.correlation_id,
                                 .handler = name_,
                                 .attempt = entry.attempt.failure_count + 1});
  return span.GetTraceparentOr(message.fields.traceparent);
}

Participation Handler::GetParticipation() const {
  if (!IsAttached()) return Participation::kDetached;
  if (!scheduler_.is_yielding()) return Participation::kAttached;
  return scheduler_.is_borrowing() ? Participation::kBorrowing : Participation::kYielding;
}

// The shards that deliveries start from while an application is attached. A yielding replica never
// resumes delivery from a shard whose drain is slow.
ShardMask Handler::GetActiveShards() const {
  if (!scheduler_.is_yielding()) return ownership_.active_shards();
  return scheduler_.is_borrowing() ? ownership_.owned_shards() & ~ownership_.excess_shards() : 0;
}

ShardMask Handler::GetRetainedShards() const {
  return (IsAttached() ? GetActiveShards() : 0) | scheduler_.GetBusyShards();
}

bool Handler::NeedsRebalance() const {
  const ShardMask excess_shards = ownership_.excess_shards();
  return !is_last_rebalance_valid_ || IsAttached() != was_attached_at_rebalance_ ||
         scheduler_.breaker().is_open() != was_open_at_rebalance_ ||
         (excess_shards != 0 && (excess_shards & ~GetRetainedShards()) != 0);
}

RebalanceRequest Handler::BuildRebalanceRequest(Scheduler::FailoverState failover, Instant now) {
  scheduler_.UpdateFailover(failover, GetActiveShards() != 0, now);
  was_attached_at_rebalance_ = IsAttached();
  if (std::exchange(was_open_at_rebalance_, scheduler_.breaker().is_open()) !=
      scheduler_.breaker().is_open()) {
    metrics_.RecordBreakerChange(was_open_at_rebalance_);
  }
  // No delivery may start from a shard that this request releases, even if a transport attaches
  // during the round trip.
  scheduler_.buffer().SetShards(IsAttached() ? scheduler_.buffer().shards() & GetActiveShards()
                                             : 0);
  const ShardMask retained_shards = GetRetainedShards();
  SP_CHECK((scheduler_.buffer().shards() & ~retained_shards) == 0);
  return {.handler_name = name_,
          .declared_types = settings_.types,
          .participation = GetParticipation(),
          .retained_shards = retained_shards,
          .cursor = scheduler_.buffer().cursor()};
}

void Handler::ApplyRebalanceResult(const RebalanceResult& result, Instant now) {
  PrefetchBuffer& buffer = scheduler_.buffer();
  if (result.handler_id != last_rebalance_.handler_id ||
      result.generation != last_rebalance_.generation) {
    buffer.RestartScan();
  }
  last_rebalance_ = result;
  is_last_rebalance_valid_ = true;
  if (const ShardMask lost_shards = ownership_.owned_shards() & ~result.previous_shards) {
    scheduler_.MarkTokensShared(lost_shards);
  }
  ownership_.Update(result.owned_shards, result.target_shards, now);
  buffer.SetShards(was_attached_at_rebalance_ && !result.is_paused ? GetActiveShards() : 0);
  if (result.newest_position > buffer.cursor()) buffer.MarkRowsAvailable();
  ScheduleHoldCheck(result.next_hold_due_in, now);
}

void Handler::ScheduleHoldCheck(std::optional<Duration> due_in, Instant now) {
  if (due_in) next_hold_check_ = std::min(next_hold_check_, now + *due_in);
}

QueueStep Handler::PlanStep(Instant now, ReadAllowance& allowance) {
  QueueStep step{.handler_id = last_rebalance_.handler_id};
  if (!is_last_rebalance_valid_) return step;
  scheduler_.ExpireDeliveries(now);
  step.settlements =
      scheduler_.TakeSettlements(now, ownership_.owned_shards(), GenerateRandomFraction());
  if (step.settlements.empty() && scheduler_.in_flight_count() == 0) spans_.clear();
  const PrefetchBuffer& buffer = scheduler_.buffer();
  if (now >= next_hold_check_ && buffer.GetResumeCapacity() > 0) {
    next_hold_check_ = Instant::max();
    step.due_hold_shards = buffer.shards();
    step.max_due_holds = step.due_hold_shards == 0 ? 0 : buffer.GetResumeCapacity();
  }
  step.reads = scheduler_.PlanReads(now, allowance);
  // The newest messages of a backlog are not in the buffer, so one is looked up for each probe.
  const CircuitBreaker& breaker = scheduler_.breaker();
  if (breaker.is_open() && buffer.NeedsRead() && !buffer.HasCapacity() &&
      probe_count_at_key_lookup_ != breaker.probe_count()) {
    probe_count_at_key_lookup_ = breaker.probe_count();
    step.probe_key_shards = buffer.shards();
  }
  return step;
}

void Handler::ApplyStepResult(QueueStep step, QueueStepResult result, Instant now) {
  SP_CHECK(result.settlement_results.size() == step.settlements.size());
  const Timestamp wall_time = GetWallTime();
  for (std::size_t i = 0; i < step.settlements.size(); ++i) {
    Settlement& settlement = step.settlements[i];
    const SettlementResult write_result = result.settlement_results[i];
    if (write_result == SettlementResult::kApplied || write_result == SettlementResult::kNotFound) {
      metrics_.RecordSettlement(settlement, write_result, wall_time);
      ScheduleHoldCheck(settlement.retry_delay, now);
      auto span = spans_.extract(settlement.attempt.nonce);
      if (span && !settlement.IsSuccess(write_result)) {
        const std::string_view reason = settlement.dead_letter_reason;
        span.mapped().EndWithError(reason.empty() ? "not finished" : reason);
      }
    }
    scheduler_.HandleSettlementResult(std::move(settlement), write_result, now);
  }

  PrefetchBuffer& buffer = scheduler_.buffer();
  if (result.position_scan) buffer.AddScanResult(std::move(*result.position_scan));
  for (const auto [key, position] : result.deleted_holds) buffer.ResumeKey(key, position);
  for (KeyScanResult& key_scan : result.key_scans) buffer.AddScanResult(std::move(key_scan));
  if (result.probe_key) buffer.RequestProbeKey(*result.probe_key);
  if (result.next_hold_due_in && *result.next_hold_due_in < -kLockedHoldPollInterval &&
      result.deleted_holds.empty()) {
    result.next_hold_due_in = kLockedHoldPollInterval;
  }
  ScheduleHoldCheck(result.next_hold_due_in, now);
}

void Handler::ResetAfterError(QueueStep failed_step) {
  for (Settlement& settlement : failed_step.settlements) {
    scheduler_.EnqueueSettlement(std::move(settlement));
  }
  scheduler_.ExemptPendingAttempts();
  scheduler_.buffer().SetShards(0);
  is_last_rebalance_valid_ = false;
}

Instant Handler::GetNextStepTime() {
  if (NeedsRebalance()) return {};
  return std::min(scheduler_.GetNextStepTime(),
                  scheduler_.buffer().GetResumeCapacity() > 0 ? next_hold_check_ : Instant::max());
}

}  // namespace sidepost::dispatch
