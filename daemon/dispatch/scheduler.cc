#include "dispatch/scheduler.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "dead_letters/reasons.h"

namespace sidepost::dispatch {
namespace {

constexpr std::size_t kTargetBatchBytes = 512 << 10;  // A batch ends once it has reached this size.
constexpr Duration kStarvationTimeout = std::chrono::milliseconds(100);
constexpr Duration kReadRetryDelay = std::chrono::milliseconds(10);
constexpr Duration kUndeclaredTypeRetryDelay = std::chrono::seconds(1);

}  // namespace

void Scheduler::AttachTransport(TransportId id, TransportLimits limits) {
  const bool is_new = transports_.emplace(id, TransportState{.limits = limits}).second;
  SP_CHECK(is_new);
}

void Scheduler::MarkWritable(TransportId id) { transports_.at(id).is_writable = true; }
void Scheduler::DrainTransport(TransportId id) { transports_.at(id).is_draining = true; }

void Scheduler::DetachTransport(TransportId id, DisconnectReason reason, Instant now) {
  const bool is_abrupt = reason == DisconnectReason::kAbrupt;
  const TransportState& transport = transports_.at(id);
  Settlement settlement;
  if (is_abrupt && transport.in_flight_count == 1) {
    settlement = {.action = Action::kFail,
                  .error =
                      "the connection to the application broke while this message was its only "
                      "delivery in flight"};
  }
  for (auto it = in_flight_.begin(); it != in_flight_.end();) {
    if (it->second.transport_id != id) {
      ++it;
      continue;
    }
    it->second.attempt.interruption_count += is_abrupt ? 1 : 0;
    if (settlement.action == Action::kFail) {
      breaker_.RecordFailure(it->second.attempt.failure_count == 0, now);
    }
    it = EndDelivery(it, settlement);
  }
  transports_.erase(id);
  if (transports_.empty()) breaker_.ClearUnresponsive(now);
}

std::size_t Scheduler::GetDeliveryQuota(Instant now) const {
  if (breaker_.is_open() && borrower_ && !borrower_->CanProbe(breaker_)) return 0;
  return breaker_.GetDeliveryQuota(now);
}

void Scheduler::UpdateFailover(FailoverState state, bool owns_target_shard, Instant now) {
  has_healthy_peer_ = state.has_healthy_peer;
  if (!state.is_yielding) {
    borrower_.reset();
  } else if (borrower_) {
    // Without a free transport no probe can be sent, so a borrowed shard would only stall.
    if (is_borrowing() || HasFreeTransport()) borrower_->Update(breaker_, owns_target_shard, now);
  } else {
    borrower_.emplace(now);
    // Each delivery in flight would otherwise retain its shard for another ack_timeout.
    if (breaker_.is_unresponsive()) ReleaseAllDeliveries();
  }
}

std::vector<Scheduler::Batch> Scheduler::AssignBatches(Instant now, SendLimit send_limit) {
  std::vector<Batch> batches;
  send_limit_ = send_limit;
  is_send_blocked_ = false;
  if (GetDeliveryQuota(now) == 0) return batches;
  // A poison candidate is the probe only if nothing else is ready.
  const bool has_regular_probe = breaker_.is_open() && buffer_.ready_key_count() > 0;
  if (has_regular_probe && HasFreeTransport()) buffer_.PromoteProbeEntry();
  const TransportState* reserved_transport =
      has_regular_probe ? nullptr : AssignPoisonCandidates(now, batches);
  if (buffer_.ready_key_count() == 0) return batches;

  std::vector<std::pair<TransportId, TransportState*>> available;
  for (auto& [id, transport] : transports_) {
    if (transport.HasCapacity() && &transport != reserved_transport) {
      available.emplace_back(id, &transport);
    }
  }
  ++round_robin_offset_;
  for (std::size_t i = 0; i < available.size(); ++i) {
    const auto [id, transport] = available[(i + round_robin_offset_) % available.size()];
    const std::size_t remaining_count = available.size() - i;
    const std::size_t max_entries =
        std::min((buffer_.ready_key_count() + remaining_count - 1) / remaining_count,
                 transport->limits.max_in_flight - transport->in_flight_count);
    Batch batch = BuildBatch(id, *transport, ReadyQueue::kRegular, max_entries, now);
    if (!batch.entries.empty()) batches.push_back(std::move(batch));
  }
  return batches;
}

// Assigns each poison candidate to an idle transport. If none is idle, returns the least loaded
// transport, which must get no other entries until it is; otherwise returns nullptr.
const Scheduler::TransportState* Scheduler::AssignPoisonCandidates(Instant now,
                                                                   std::vector<Batch>& batches) {
  constexpr ReadyQueue kQueue = ReadyQueue::kPoisonCandidates;
  while (const QueueEntry* candidate = buffer_.Peek(kQueue)) {
    if (CountActiveTransports() > 0 && SettleIfUndeliverable(kQueue)) continue;
    auto least_loaded = transports_.end();
    for (auto it = transports_.begin(); it != transports_.end(); ++it) {
      if (it->second.has_poison_candidate || !it->second.CanAccept(*candidate)) continue;
      if (least_loaded == transports_.end() ||
          it->second.in_flight_count < least_loaded->second.in_flight_count) {
        least_loaded = it;
      }
    }
    if (least_loaded == transports_.end()) break;
    auto& [id, transport] = *least_loaded;
    if (transport.in_flight_count > 0 || !transport.is_writable) return &transport;
    Batch batch = BuildBatch(id, transport, kQueue, 1, now);
    if (batch.entries.empty()) break;
    batches.push_back(std::move(batch));
    transport.has_poison_candidate = true;
  }
  return nullptr;
}

Scheduler::Batch Scheduler::BuildBatch(TransportId id, TransportState& transport, ReadyQueue queue,
                                       std::size_t max_entries, Instant now) {
  SP_CHECK(transport.HasCapacity());
  Batch batch{.transport_id = id};
  const Instant deadline = now + settings_.ack_timeout;
  std::size_t batch_bytes = 0;
  while (batch.entries.size() < max_entries && batch_bytes < kTargetBatchBytes &&
         buffer_.Peek(queue) != nullptr && GetDeliveryQuota(now) > 0) {
    if (SettleIfUndeliverable(queue)) continue;
    batch_bytes += buffer_.Peek(queue)->wire_bytes;
    if (batch_bytes > transport.limits.max_batch_bytes) break;
    if (!send_limit_.TryConsume(buffer_.Peek(queue)->wire_bytes)) {
      is_send_blocked_ = true;
      break;
    }
    const DeliveryAttempt& attempt = batch.entries.emplace_back(buffer_.Take(queue)).attempt;
    in_flight_[attempt.nonce] = {
        .attempt = attempt, .transport_id = id, .sent_at = now, .deadline = deadline};
    breaker_.RecordDeliveryStart(attempt.nonce, now);
    ++transport.in_flight_count;
    transport.is_writable = false;
    next_expiry_check_ = std::min(next_expiry_check_, deadline);
  }
  SP_CHECK(transport.in_flight_count <= transport.limits.max_in_flight);
  return batch;
}

// If this replica does not declare the type of the first entry of `queue`, or the entry exceeds
// every transport's max_batch_bytes, settles it without a delivery and returns true.
bool Scheduler::SettleIfUndeliverable(ReadyQueue queue) {
  const QueueEntry& entry = *buffer_.Peek(queue);
  const auto& types = settings_.types;
  Settlement settlement;
  // If `types` is not empty, only an operator's replay queues a message that has no type.
  if (!types.empty() && !entry.message.type.empty() &&
      std::ranges::find(types, entry.message.type) == types.end()) {
    settlement = {
        .action = Action::kRelease,
        .error = fmt::format(
            "no replica with an attached application declares the type {} in the handler's `types`",
            ToPrintable(entry.message.type)),
        .retry_delay = kUndeclaredTypeRetryDelay};
  } else if (std::ranges::none_of(transports_,
                                  [&](const auto& it) { return it.second.CanAccept(entry); })) {
    settlement = {
        .action = Action::kDeadLetter,
        .error = fmt::format("the message exceeds the size limit of every attached stream "
                             "(max_message_bytes={}); raise Open.max_message_bytes",
                             GetMaxBatchBytes()),
        .dead_letter_reason = dead_letters::kTransportNonRetriable};
  } else {
    return false;
  }
  settlement.attempt = buffer_.Take(queue).attempt;
  EnqueueSettlement(std::move(settlement));
  return true;
}

bool Scheduler::HasFreeTransport() const {
  return std::ranges::any_of(transports_, [](const auto& it) { return it.second.HasCapacity(); });
}

bool Scheduler::IsIdle(Instant now) const {
  return buffer_.ready_key_count() == 0 && HasFreeTransport() && GetDeliveryQuota(now) > 0;
}

// Whether a transport has capacity while the buffer is full of entries of busy keys.
bool Scheduler::IsStarved() const {
  return buffer_.NeedsRead() && !buffer_.HasCapacity() && buffer_.ready_key_count() == 0 &&
         HasFreeTransport();
}

ReadPlan Scheduler::PlanReads(Instant now, ReadAllowance& allowance) {
  if (now >= last_read_at_ + kStarvationTimeout && IsStarved()) {
    buffer_.SpillBusyKeys();
    last_read_at_ = now;
  }
  if (!buffer_.IsReadDue()) return {};
  const ReadLimit limit = allowance.GetEvenLimit();
  const bool is_idle = IsIdle(now);
  next_read_at_ = {};
  if (!allowance.TryGrant(buffer_.GetReadBytes(limit), is_idle)) {
    // An idle handler was refused only because this round trip is full.
    if (!is_idle || allowance.is_prefetch_full()) next_read_at_ = now + kReadRetryDelay;
    return {};
  }
  ReadPlan plan = buffer_.PlanReads(limit);
  if (plan.position_scan || !plan.key_scans.empty()) last_read_at_ = now;
  return plan;
}

Instant Scheduler::GetNextStepTime() const {
  Instant next_time = std::min(next_expiry_check_, breaker_.GetNextEventTime());
  if (buffer_.IsReadDue()) next_time = std::min(next_time, next_read_at_);
  if (next_time == Instant()) return next_time;
  if (IsStarved()) next_time = std::min(next_time, last_read_at_ + kStarvationTimeout);
  const Instant flush_time = GetSettlementFlushTime();
  for (const Settlement& settlement : pending_settlements_) {
    next_time = std::min(next_time, std::max(settlement.not_before, flush_time));
    if (next_time <= flush_time) break;
  }
  return next_time;
}

ShardMask Scheduler::GetBusyShards() const {
  ShardMask shards = 0;
  for (const auto& [nonce, delivery] : in_flight_) shards |= GetShardMask(delivery.attempt.key);
  for (const Settlement& settlement : pending_settlements_) {
    if (settlement.lock_conflict_count == 0 || settlement.cause == Cause::kFailureOutcome) {
      shards |= GetShardMask(settlement.attempt.key);
    }
  }
  return shards;
}

// Returns the largest max_batch_bytes of the transports that are not draining.
std::size_t Scheduler::GetMaxBatchBytes() const {
  std::size_t max_bytes = 0;
  for (const auto& [id, transport] : transports_) {
    if (!transport.is_draining) max_bytes = std::max(max_bytes, transport.limits.max_batch_bytes);
  }
  return max_bytes;
}

std::size_t Scheduler::CountActiveTransports() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(transports_, [](const auto& it) { return !it.second.is_draining; }));
}

}  // namespace sidepost::dispatch
