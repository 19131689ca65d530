#include "relay/relay.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "base/shared_constants.h"
#include "outbox/erase.h"
#include "relay/notify_lock.h"
#include "relay/producer_manager.h"
#include "relay/relay.sql.h"
#include "relay/relay_session.h"
#include "relay/standby_policy.h"
#include "relay/topic_sender.h"
#include "replica/lease.h"
#include "telemetry/log.h"
#include "telemetry/metrics.h"

namespace sidepost::relay {
namespace {

// A produce batch that has been in flight for this long is a Kafka failure.
constexpr Duration kMaxAcknowledgementDelay = std::chrono::seconds(3);
constexpr Duration kInFlightCheckInterval = std::chrono::milliseconds(250);

// Runs a RelaySession while this replica holds the lease, and follows StandbyPolicy otherwise.
class RelayWorker final : public replica::Worker {
 public:
  explicit RelayWorker(const replica::Replica& replica)
      : Worker(replica, telemetry::WorkerId::kRelay),
        lease_(std::string(kRelayLeaseName), replica.id) {
    for (const std::string& topic : replica.topology.GetPublishedTopics()) {
      const TopicMetrics registered(topic);
    }
  }

  Status StartProducerManager() {
    producer_manager_ =
        SP_TRY(ProducerManager::Start(replica().topology, replica().health, wakeup()));
    return {};
  }

 private:
  Result<Duration> RunIteration() override {
    const bool must_drain = is_stopping();
    if (must_drain) standby_.RequestStop(Clock::now());
    PollProducer();
    const bool is_yielding = ShouldYield(DetectKafkaFailure(Clock::now()));
    if (is_yielding && may_own_lease_) {
      // Purges the batches in flight, which would otherwise arrive after the next holder's.
      producer_manager_->ReplaceProducer(*snapshot_->producer);
      SP_TRY(ReleaseLease());
    }
    if (!lease_.is_held()) SP_TRY(PollLease(must_drain, is_yielding));
    if (!lease_.is_held()) {
      PurgeProducer();  // Only the lease's holder learns of erased events.
      return GetInterval(Clock::now(), standby_.poll_at());
    }

    if (!session_) {
      SP_TRY(outbox::ConfirmCancellations(database(), lease_, [this] { PurgeProducer(); }));
      session_ = SP_TRY(RelaySession::Open({.replica = replica(),
                                            .database = database(),
                                            .lease = lease_,
                                            .notify_lock = notify_lock_,
                                            .producer_manager = *producer_manager_},
                                           snapshot_, standby_.handover_allowed_at()));
    }
    if (must_drain) session_->core().RequestStop(Clock::now());
    const RelaySession::IterationEnd end = SP_TRY(session_->RunIteration());
    if (const auto* wait = std::get_if<command::Wait>(&end)) {
      return GetInterval(Clock::now(), wait->until);
    }
    SP_TRY(CloseSession(std::get<command::CloseSession>(end)));
    return Duration(0);
  }

  void PollProducer() {
    if (snapshot_) {
      const auto reports = snapshot_->producer->PollReports();
      if (session_) session_->ApplyDeliveryReports(reports);
    }
    snapshot_ = producer_manager_->snapshot();
    if (session_) session_->ApplySnapshot(snapshot_);
    if (snapshot_->producer->GetFatalError()) {
      producer_manager_->ReplaceProducer(*snapshot_->producer);
    }
  }

  std::optional<replica::Failure> DetectKafkaFailure(Instant now) {
    if (now >= next_in_flight_check_) {
      next_in_flight_check_ = now + kInFlightCheckInterval;
      has_overdue_batch_ = std::ranges::any_of(
          snapshot_->producer->ListInFlightBatches(),
          [&](const auto& batch) { return now - batch.sent_at >= kMaxAcknowledgementDelay; });
    }
    const bool is_reachable = snapshot_->up_since.has_value();
    if (is_reachable && !has_overdue_batch_) return std::nullopt;
    // A standby requests metadata, but produces nothing.
    return replica::Failure{.dependency = telemetry::Dependency::kKafka,
                            .needs_cooldown = is_reachable};
  }

  // Discards the records that wait in librdkafka. The next session reads them again.
  void PurgeProducer() {
    if (snapshot_->producer->ListInFlightBatches().empty()) return;
    snapshot_->producer->PurgeBatches();
    producer_manager_->ReplaceProducer(*snapshot_->producer);
  }

  // Without the lease, the worker has no connection of its own.
  Status PollLease(bool must_drain, bool is_yielding) {
    SP_TRY(notify_lock_.Release());
    if (!standby_.StartPoll(Clock::now())) return {};
    if (standby_.handed_over_topic()) SP_TRY(PollPeerState(*standby_.handed_over_topic()));

    if (!is_yielding && !standby_.handed_over_topic() &&
        SP_TRY(lease_.AcquireIfVacant(replica().heartbeat_pool, database()))) {
      telemetry::LogInfo("relay: this replica sends the outbox");
      may_own_lease_ = true;
      active_gauge_.Set(1);
      standby_.OnLeaseAcquired();
      return {};
    }
    may_own_lease_ = false;
    database().Close();
    return must_drain ? PollHolderProgress() : Status();
  }

  Status PollHolderProgress() {
    const auto connection = SP_TRY(replica().heartbeat_pool.Acquire());
    const postgres::Rows rows = SP_TRY(connection->Query(sql::kReadHolderProgress));
    standby_.OnHolderProgress(rows.front().GetOptional<LogPosition>("lowest_unsent"),
                              rows.front().GetInt("highest_position"));
    return {};
  }

  Status PollPeerState(const std::string& topic) {
    const auto connection = SP_TRY(replica().heartbeat_pool.Acquire());
    const SettingsSnapshot settings = SP_TRY(ReadSettingsSnapshot(*connection, replica()));
    const postgres::Rows rows = SP_TRY(connection->Query(sql::kCheckLeaseVacancy));
    standby_.OnPeerState(settings.supported_by_peer.contains(topic),
                         rows.front().GetBool("is_vacant"), Clock::now());
    return {};
  }

  Status CloseSession(const command::CloseSession& close) {
    session_.reset();
    if (close.reason == CloseReason::kSequenceReset) {
      return MakeError(ErrorKind::kStale,
                       "the sequence outbox_positions is behind the relay's cursor");
    }
    if (close.reason != CloseReason::kHandover) return {};
    telemetry::LogInfo(
        "relay: releasing the lease to a replica that supports the settings of topic {}",
        close.unsupported_topic);
    standby_.OnHandover(close.unsupported_topic);
    return ReleaseLease();
  }

  // Stores a last checkpoint first. It is not retried: after a failure, the lease expires instead.
  Status ReleaseLease() {
    may_own_lease_ = false;
    if (session_) {
      session_->core().RequestClose(CloseReason::kShutdown);
      SP_TRY(session_->RunIteration());
      session_.reset();
    }
    ReportInactive();
    SP_TRY(notify_lock_.Release());
    return lease_.Release(database());
  }

  void ReportInactive() {
    active_gauge_.Set(0);
    replica().health.SetHealthy(kOutboxComponent);
  }

  void Wait(Duration timeout) override {
    const bool is_notified = !database().Wait(wakeup(), timeout).empty();
    if (is_notified && session_) session_->core().OnNotification(Clock::now());
  }

  void ResetAfterError(const Error& /*error*/) override {
    session_.reset();
    lease_.Drop();
    standby_.OnError();
    ReportInactive();
  }

  bool IsDrained() override {
    if (lease_.is_held()) return session_ && session_->core().IsDrained();
    return standby_.IsDrained(Clock::now());
  }

  void Shutdown() override {
    if (!lease_.is_held()) return;
    if (session_ && session_->core().has_pending_entries()) {
      telemetry::LogWarning("relay: stopping with unsent events; they remain in the outbox");
    }
    const Status status = ReleaseLease();
    if (!status) telemetry::LogWarning("relay: {}", status.error().message);
    active_gauge_.Set(0);
  }

  const telemetry::Gauge active_gauge_ =
      telemetry::GaugeFamily("sidepost_relay_active", "1 while this replica sends the outbox.")
          .GetSeries();
  replica::Lease lease_;
  bool may_own_lease_ = false;  // In the database, where it outlasts Lease::Drop().
  Instant next_in_flight_check_;
  bool has_overdue_batch_ = false;
  StandbyPolicy standby_{replica::Lease::kTtl};
  NotifyLock notify_lock_{database()};
  std::unique_ptr<ProducerManager> producer_manager_;
  RelaySession::SharedSnapshot snapshot_;
  std::unique_ptr<RelaySession> session_;
};

}  // namespace

Result<std::unique_ptr<replica::Worker>> CreateRelay(const replica::Replica& replica) {
  auto worker = std::make_unique<RelayWorker>(replica);
  SP_TRY(worker->StartProducerManager());
  return worker;
}

}  // namespace sidepost::relay
