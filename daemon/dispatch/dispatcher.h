#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "base/memory_budget.h"
#include "dispatch/breaker_reporter.h"
#include "dispatch/delivery_transport.h"
#include "dispatch/handler.h"
#include "dispatch/queue_step.h"
#include "dispatch/rebalance.h"
#include "replica/lease.h"
#include "replica/worker.h"

namespace sidepost::dispatch {

// Identifies an attached transport in calls to the Dispatcher.
struct TransportHandle {
  Handler* handler = nullptr;
  TransportId id = 0;
};

// Delivers messages from the inbox to the application. Its thread runs one round trip to Postgres
// at a time, which covers all handlers. mutex_ is not held during a round trip, so transports keep
// sending deliveries and reporting outcomes; the next round trip commits those outcomes together.
//
// The public functions are thread-safe.
class Dispatcher final : public replica::Worker {
 public:
  explicit Dispatcher(const replica::Replica& replica);

  // Called after this replica has committed new queue rows.
  void NotifyRowsQueued();

  // `transport` receives nothing before MarkWritable(), and must live until DetachTransport().
  Result<TransportHandle> AttachTransport(std::string_view handler_name,
                                          DeliveryTransport& transport, TransportLimits limits);

  // Allows one more SendBatch() call on the transport.
  void MarkWritable(TransportHandle handle);

  void ReportOutcomes(TransportHandle handle, std::span<Outcome> outcomes);

  // Stops sending to the transport. It may still report outcomes.
  void DrainTransport(TransportHandle handle);
  void DetachTransport(TransportHandle handle, DisconnectReason reason);

 private:
  struct RoundTripResult {
    std::vector<QueueStepResult> steps;       // One for each handler.
    std::vector<RebalanceResult> rebalances;  // One for each handler, or empty.
  };

  Result<Duration> RunIteration() override;
  void ResetAfterError(const Error& error) override;
  void Wait(Duration timeout) override;
  bool IsDrained() override;
  void Shutdown() override;

  void UpdateHandler(TransportHandle handle, const std::function<void(Handler&)>& update);
  void SendAllDeliveries(Instant now);
  void YieldShards();
  Status ReleaseLease();
  ReadAllowance PrepareReads(Instant now);
  std::vector<RebalanceRequest> PlanRoundTrip(Instant now);
  Result<RoundTripResult> RunRoundTrip(std::span<const RebalanceRequest> requests);
  Duration ApplyRoundTripResult(RoundTripResult result);
  [[nodiscard]] Duration GetRebalanceInterval(Instant now);

  // Accessed only by the dispatch thread.
  replica::Lease lease_;
  BreakerReporter breaker_reporter_;
  PayloadCache payloads_;
  QueueStepCodec codec_{payloads_};
  std::size_t first_reader_index_ = 0;  // Rotates, so that each handler gets to read first.
  bool is_yielding_ = false;
  std::vector<QueueStep> steps_;  // Of the current round trip, one for each handler.
  Instant next_rebalance_at_;
  Instant last_settlement_at_;
  bool is_busy_ = false;  // The last iteration returned a wait of 0.

  std::mutex mutex_;  // Guards the members below.
  MemoryAccount send_account_{kMaxSendBytes};
  std::deque<Handler> handlers_;
  bool is_send_blocked_ = false;  // A handler waits for memory in send_account_.
  std::size_t first_sender_index_ = 0;
  TransportId last_transport_id_ = 0;
  Instant lease_safe_until_;  // After it, another replica may own this replica's shards.
  Instant sleep_deadline_;    // Of the dispatch thread; Instant() while it is awake.
};

}  // namespace sidepost::dispatch
