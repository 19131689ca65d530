#include "dispatch/dispatcher.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/shared_constants.h"
#include "base/text.h"
#include "dispatch/dispatcher.sql.h"
#include "telemetry/log.h"

namespace sidepost::dispatch {
namespace {

// Each handler may prefetch kTotalBudget / clamp(handler count, kMinBudgetDivisor,
// kMaxBudgetDivisor). The limits of memory_limits.h bound the total of any number of handlers.
constexpr PrefetchBuffer::Budget kTotalBudget{.max_rows = 16'000, .max_bytes = 16 << 20};
constexpr std::size_t kMinBudgetDivisor = 2;
constexpr std::size_t kMaxBudgetDivisor = 16;

constexpr Duration kNoHandlersInterval = std::chrono::seconds(30);
constexpr Duration kRebalanceInterval = std::chrono::seconds(1);

// Rebalance intervals behind a connection pooler.
constexpr Duration kPendingShardsPollInterval = std::chrono::milliseconds(100);
constexpr Duration kMinPollInterval = std::chrono::milliseconds(10);
constexpr Duration kMaxPollInterval = std::chrono::milliseconds(400);

void LogReleaseFailure(const Status& status) {
  if (status) return;
  telemetry::LogWarning(
      "dispatch: failed to release the shards; they are freed when the lease expires (ttl={}): {}",
      FormatDuration(replica::Lease::kTtl), status.error().message);
}

}  // namespace

Dispatcher::Dispatcher(const replica::Replica& replica)
    : Worker(replica, telemetry::WorkerId::kDispatch),
      lease_(std::string(kDispatchLeasePrefix) + replica.id, replica.id),
      breaker_reporter_(replica) {
  const auto& handlers = replica.topology.handlers;
  const std::size_t divisor = std::clamp(handlers.size(), kMinBudgetDivisor, kMaxBudgetDivisor);
  const PrefetchBuffer::Budget budget{.max_rows = kTotalBudget.max_rows / divisor,
                                      .max_bytes = kTotalBudget.max_bytes / divisor};
  for (const auto& [name, settings] : handlers) {
    handlers_.emplace_back(name, settings, budget, send_account_);
  }
}

void Dispatcher::NotifyRowsQueued() {
  const std::scoped_lock lock(mutex_);
  for (Handler& handler : handlers_) handler.scheduler().buffer().MarkRowsAvailable();
  Wake();
}

Result<TransportHandle> Dispatcher::AttachTransport(std::string_view handler_name,
                                                    DeliveryTransport& transport,
                                                    TransportLimits limits) {
  if (is_stopping()) return MakeError(ErrorKind::kUnavailable, "the sidecar is shutting down");
  const auto it = std::ranges::find(handlers_, handler_name, &Handler::name);
  if (it == handlers_.end()) {
    std::vector<std::string_view> names;
    for (const Handler& handler : handlers_) names.emplace_back(handler.name());
    const std::string suggestion = FormatSuggestion(handler_name, names);
    return MakeError(
        ErrorKind::kNotFound, "unknown handler \"{}\"{}", ToPrintable(handler_name, 255),
        !suggestion.empty() ? suggestion
        : names.empty()     ? "; the topology file has no handlers"
                            : fmt::format("; the topology file has {}", fmt::join(names, ", ")));
  }
  TransportHandle handle{.handler = &*it};
  UpdateHandler(handle, [&](Handler& handler) {
    handle.id = ++last_transport_id_;
    handler.AttachTransport(handle.id, transport, limits);
  });
  return handle;
}

void Dispatcher::MarkWritable(TransportHandle handle) {
  UpdateHandler(handle, [&](Handler& handler) { handler.scheduler().MarkWritable(handle.id); });
}

void Dispatcher::ReportOutcomes(TransportHandle handle, std::span<Outcome> outcomes) {
  UpdateHandler(handle, [&, now = Clock::now()](Handler& handler) {
    for (Outcome& outcome : outcomes) handler.scheduler().HandleOutcome(std::move(outcome), now);
  });
}

void Dispatcher::DrainTransport(TransportHandle handle) {
  UpdateHandler(handle, [&](Handler& handler) { handler.scheduler().DrainTransport(handle.id); });
}

void Dispatcher::DetachTransport(TransportHandle handle, DisconnectReason reason) {
  UpdateHandler(
      handle, [&](Handler& handler) { handler.DetachTransport(handle.id, reason, Clock::now()); });
}

// Runs `update` under mutex_, sends any deliveries that it enables, and wakes the dispatch thread
// if the handler's next step is due before sleep_deadline_.
void Dispatcher::UpdateHandler(TransportHandle handle,
                               const std::function<void(Handler&)>& update) {
  bool should_wake = false;
  {
    const std::scoped_lock lock(mutex_);
    Handler& handler = *handle.handler;
    update(handler);
    if (const Instant now = Clock::now(); is_send_blocked_) {
      SendAllDeliveries(now);
    } else if (now < lease_safe_until_) {
      handler.SendDeliveries(now);
      is_send_blocked_ = handler.scheduler().is_send_blocked();
    }
    should_wake = sleep_deadline_ != Instant() && handler.GetNextStepTime() < sleep_deadline_;
    if (should_wake) sleep_deadline_ = {};
  }
  if (should_wake) Wake();
}

// Requires mutex_. The first handler rotates, so that none starves while send_account_ is full.
void Dispatcher::SendAllDeliveries(Instant now) {
  if (now >= lease_safe_until_) return;
  const bool was_send_blocked = std::exchange(is_send_blocked_, false);
  bool has_sent = false;
  for (std::size_t i = 0, first_index = first_sender_index_; i < handlers_.size(); ++i) {
    const std::size_t index = (first_index + i) % handlers_.size();
    Scheduler& scheduler = handlers_[index].scheduler();
    const std::size_t previous_count = scheduler.in_flight_count();
    handlers_[index].SendDeliveries(now);
    is_send_blocked_ |= scheduler.is_send_blocked();
    if (scheduler.in_flight_count() == previous_count) continue;
    has_sent = true;
    first_sender_index_ = index + 1;
  }
  // A send can make a read due, or start a deadline, on a handler that the caller does not check.
  if (was_send_blocked && has_sent && std::exchange(sleep_deadline_, {}) != Instant()) Wake();
}

Result<Duration> Dispatcher::RunIteration() {
  if (handlers_.empty()) return kNoHandlersInterval;
  if (const bool was_yielding = std::exchange(is_yielding_, ShouldYield()); is_yielding_) {
    if (!was_yielding) YieldShards();
    return kRebalanceInterval;
  }
  if (!lease_.is_held()) SP_TRY(lease_.Acquire(database()));
  if (is_busy_) Wait(Duration(0));  // Only Wait() reads notifications.
  const std::vector<RebalanceRequest> requests = PlanRoundTrip(Clock::now());
  return ApplyRoundTripResult(SP_TRY(RunRoundTrip(requests)));
}

// Leaves all shards to the other replicas, because this worker's iterations keep failing.
void Dispatcher::YieldShards() {
  ResetAfterError({});
  {
    const std::scoped_lock lock(mutex_);
    lease_safe_until_ = {};
    for (Handler& handler : handlers_) handler.scheduler().ReleaseAllDeliveries();
  }
  LogReleaseFailure(ReleaseLease());
}

Status Dispatcher::ReleaseLease() {
  SP_TRY(lease_.Release(database()));
  SP_TRY(database().Query(sql::kNotifyControl));
  return {};
}

// Requires mutex_. If the buffers are full and a handler has nothing to deliver, first evicts the
// largest buffers. While send_account_ is full, that handler could not deliver what it reads.
ReadAllowance Dispatcher::PrepareReads(Instant now) {
  std::size_t private_bytes = 0;
  std::size_t reader_count = 0;
  bool has_idle_reader = false;
  for (Handler& handler : handlers_) {
    const PrefetchBuffer& buffer = handler.scheduler().buffer();
    private_bytes += buffer.private_bytes();
    if (!buffer.IsReadDue()) continue;
    ++reader_count;
    has_idle_reader = has_idle_reader || handler.scheduler().IsIdle(now);
  }
  const bool should_evict = has_idle_reader && send_account_.GetAvailableBytes() > 0;
  while (should_evict && private_bytes + payloads_.used_bytes() > kMaxPrefetchedBytes) {
    const auto largest = std::ranges::max_element(
        handlers_, {}, [](Handler& handler) { return handler.scheduler().buffer().byte_count(); });
    PrefetchBuffer& buffer = largest->scheduler().buffer();
    if (buffer.row_count() == 0) break;
    private_bytes -= buffer.private_bytes();
    buffer.EvictEntries();
  }
  return {private_bytes + payloads_.used_bytes(), reader_count};
}

// Fills steps_. Returns one request for each handler if a rebalance is due, and otherwise none.
std::vector<RebalanceRequest> Dispatcher::PlanRoundTrip(Instant now) {
  SP_CHECK(steps_.empty());
  const std::scoped_lock lock(mutex_);
  sleep_deadline_ = {};
  std::vector<RebalanceRequest> requests;
  if (is_stopping()) std::ranges::for_each(handlers_, &Handler::Close);
  // Requests are built before PlanStep() takes the settlements, so that retained_shards includes
  // the shards of those settlements.
  if (now >= next_rebalance_at_ || std::ranges::any_of(handlers_, &Handler::NeedsRebalance)) {
    const auto failover_states = breaker_reporter_.Update(handlers_, now);
    for (std::size_t i = 0; i < handlers_.size(); ++i) {
      requests.push_back(handlers_[i].BuildRebalanceRequest(failover_states[i], now));
      if (is_send_blocked_) handlers_[i].CancelStalledSends(now);
    }
  }
  ReadAllowance allowance = PrepareReads(now);
  steps_.resize(handlers_.size());
  ++first_reader_index_;
  for (std::size_t i = 0; i < handlers_.size(); ++i) {
    const std::size_t index = (first_reader_index_ + i) % handlers_.size();
    steps_[index] = handlers_[index].PlanStep(now, allowance);
  }
  return requests;
}

Result<Dispatcher::RoundTripResult> Dispatcher::RunRoundTrip(
    std::span<const RebalanceRequest> requests) {
  postgres::Batch batch;
  std::vector<QueueStepCodec::StatementIds> step_ids;
  step_ids.reserve(steps_.size());
  for (const QueueStep& step : steps_) step_ids.push_back(QueueStepCodec::EncodeStep(step, batch));
  std::optional<postgres::StatementId> rebalance_id;
  if (!requests.empty()) rebalance_id = batch.Add(BuildRebalanceStatement(lease_.name(), requests));

  RoundTripResult result{.steps = std::vector<QueueStepResult>(steps_.size())};
  if (batch.empty()) return result;
  // Fencing locks the lease row, which would make a read-only transaction wait for a WAL flush.
  const bool is_fenced = rebalance_id || std::ranges::any_of(steps_, &QueueStep::HasWrites);
  if (!is_fenced) batch.Add(sql::kCheckEpoch, lease_.epoch());
  const postgres::BatchResults results = SP_TRY(
      is_fenced ? lease_.RunFenced(database(), std::move(batch)) : database().RunBatch(batch));

  for (std::size_t i = 0; i < steps_.size(); ++i) {
    result.steps[i] = codec_.DecodeStepResult(steps_[i], step_ids[i], results);
    if (rebalance_id) result.rebalances.push_back(DecodeRebalanceResult(results[*rebalance_id][i]));
  }
  return result;
}

// Returns how long to wait before the next iteration.
Duration Dispatcher::ApplyRoundTripResult(RoundTripResult result) {
  const bool has_rebalanced = !result.rebalances.empty();
  const std::scoped_lock lock(mutex_);
  const Instant now = Clock::now();
  lease_safe_until_ = lease_.safe_until();
  for (std::size_t i = 0; i < handlers_.size(); ++i) {
    Handler& handler = handlers_[i];
    if (!steps_[i].settlements.empty()) last_settlement_at_ = now;
    handler.ApplyStepResult(std::move(steps_[i]), std::move(result.steps[i]), now);
    if (has_rebalanced) handler.ApplyRebalanceResult(result.rebalances[i], now);
  }
  SendAllDeliveries(now);
  Instant next_step_time = Instant::max();
  for (Handler& handler : handlers_) {
    next_step_time = std::min(next_step_time, handler.GetNextStepTime());
  }
  steps_.clear();
  if (has_rebalanced) next_rebalance_at_ = Instant::max();
  next_rebalance_at_ = std::min(next_rebalance_at_, now + GetRebalanceInterval(now));
  sleep_deadline_ = std::min(next_step_time, next_rebalance_at_);
  is_busy_ = sleep_deadline_ <= now;
  return is_busy_ ? Duration(0) : GetInterval(now, sleep_deadline_);
}

// A pooler delivers no notifications, so there the rebalance also polls for rows that other
// replicas have queued. The interval is then a quarter of the time since the last settlement.
Duration Dispatcher::GetRebalanceInterval(Instant now) {
  if (!database().pooled()) return kRebalanceInterval;
  if (std::ranges::any_of(handlers_, &ShardOwnership::HasPendingShards, &Handler::ownership)) {
    return kPendingShardsPollInterval;
  }
  return std::clamp(GetInterval(last_settlement_at_, now) / 4, kMinPollInterval, kMaxPollInterval);
}

void Dispatcher::ResetAfterError(const Error& /*error*/) {
  lease_.Drop();
  steps_.resize(handlers_.size());
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 0; i < handlers_.size(); ++i) {
    handlers_[i].ResetAfterError(std::move(steps_[i]));
  }
  steps_.clear();
}

void Dispatcher::Wait(Duration timeout) {
  for (const std::string& payload : database().Wait(wakeup(), timeout)) {
    if (payload == "control") {
      next_rebalance_at_ = {};
      continue;
    }
    const std::scoped_lock lock(mutex_);
    for (Handler& handler : handlers_) handler.scheduler().buffer().MarkRowsAvailable();
  }
}

bool Dispatcher::IsDrained() {
  if (is_yielding_) return true;
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(
      handlers_, [](Handler& handler) { return handler.scheduler().GetBusyShards() == 0; });
}

// If a settlement cannot be written here, no attempt is counted, and the next owner of its shard
// redelivers the message.
void Dispatcher::Shutdown() {
  if (!lease_.is_held()) return;
  {
    const std::scoped_lock lock(mutex_);
    for (Handler& handler : handlers_) handler.scheduler().ReleaseAllDeliveries();
  }
  const auto release_shards = [&]() -> Status {
    if (!IsDrained()) SP_TRY(RunIteration());
    return ReleaseLease();
  };
  LogReleaseFailure(release_shards());
}

}  // namespace sidepost::dispatch
