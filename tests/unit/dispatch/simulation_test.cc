// Runs a Handler and its Scheduler against QueueModel, with seeded random event sequences.

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <random>

#include "dead_letters/reasons.h"
#include "dispatch/handler.h"
#include "telemetry/log.h"
#include "unit/dispatch/queue_model.h"

namespace sidepost::dispatch {
namespace {

using namespace std::chrono_literals;

constexpr PrefetchBuffer::Budget kSmallBudget{.max_rows = 32, .max_bytes = 4000};
constexpr std::size_t kLargeEntryBytes = 1500;
constexpr OrderKey kNoKey = -1;

class Simulation {
 public:
  explicit Simulation(unsigned seed) : random_(seed) {
    telemetry::ConfigureLog({.level = telemetry::LogLevel::kError}, "test");
    AttachTransport();
  }

  // Returns a value in [0, limit).
  int GetRandomInt(int limit) { return std::uniform_int_distribution(0, limit - 1)(random_); }

  void AppendRow(OrderKey key) {
    model_.AppendRow(key, GetRandomInt(20) == 0 ? kLargeEntryBytes : 50);
    handler_.scheduler().buffer().MarkRowsAvailable();
  }

  void AttachTransport() {
    const TransportId id = ++last_transport_id_;
    FakeTransport& transport = transports_.try_emplace(id, *this).first->second;
    handler_.AttachTransport(
        id, transport,
        {.max_in_flight = static_cast<std::size_t>(2 + GetRandomInt(8)), .max_batch_bytes = 4000});
    handler_.scheduler().MarkWritable(id);
  }

  void DetachTransport(DisconnectReason reason) {
    if (transports_.empty()) return;
    handler_.DetachTransport(transports_.begin()->first, reason, now_);
    transports_.erase(transports_.begin());
  }

  // Reports an outcome for one random unanswered delivery, unless its key is `blocked_key`.
  void ReportOutcome(Outcome::Kind kind, OrderKey blocked_key = kNoKey) {
    if (unanswered_attempts_.empty()) return;
    const auto it =
        unanswered_attempts_.begin() + GetRandomInt(static_cast<int>(unanswered_attempts_.size()));
    const DeliveryAttempt attempt = *it;
    if (attempt.key == blocked_key) return;
    if (kind != Outcome::Kind::kExtend) unanswered_attempts_.erase(it);
    if (kind == Outcome::Kind::kNack || kind == Outcome::Kind::kReject) {
      failed_nonces_.insert(attempt.nonce);
    }
    if (kind == Outcome::Kind::kReject) rejected_positions_.insert(attempt.position);
    handler_.scheduler().HandleOutcome(
        {.nonce = attempt.nonce,
         .kind = kind,
         .dead_letter_reason = kind == Outcome::Kind::kReject ? dead_letters::kRejected : ""},
        now_);
    if (kind == Outcome::Kind::kAck) acked_positions_.insert(attempt.position);
  }

  // Simulates a call of sidepost.ack in a transaction that stays open.
  void LockRow() {
    if (unanswered_attempts_.empty()) return;
    const DeliveryAttempt& attempt = unanswered_attempts_.front();
    const auto row = model_.rows.find(attempt.position);
    if (row != model_.rows.end() && row->second.attempt.nonce == attempt.nonce) {
      row->second.is_locked = true;
    }
  }

  // Commits or rolls back each open transaction at random. Does nothing during a round trip,
  // because a row that is deleted during one may legitimately be redelivered.
  void EndTransactions() {
    if (step_) return;
    for (auto it = model_.rows.begin(); it != model_.rows.end();) {
      const bool is_committed = std::exchange(it->second.is_locked, false) && GetRandomInt(2) == 0;
      if (is_committed) {
        acked_positions_.insert(it->first);
        model_.finished_positions.insert(it->first);
        committed_nonces_[it->first] = it->second.attempt.nonce;
      }
      it = is_committed ? model_.rows.erase(it) : std::next(it);
    }
  }

  // Starts a round trip, or completes the pending one.
  void AdvanceRoundTrip(bool inject_faults) {
    if (!step_) {
      rebalance_request_.reset();
      if (inject_faults && GetRandomInt(100) == 0) has_healthy_peer_ = !has_healthy_peer_;
      has_healthy_peer_ &= inject_faults;
      if (handler_.NeedsRebalance() || GetRandomInt(10) == 0) {
        const bool is_yielding = has_healthy_peer_ && handler_.scheduler().breaker().is_open();
        rebalance_request_ = handler_.BuildRebalanceRequest(
            {.has_healthy_peer = has_healthy_peer_, .is_yielding = is_yielding}, now_);
      }
      // Other handlers occasionally fill the memory budget, and cause an eviction.
      const bool is_memory_full = inject_faults && GetRandomInt(20) == 0;
      if (is_memory_full) handler_.scheduler().buffer().EvictEntries();
      ReadAllowance allowance(is_memory_full ? kMaxPrefetchedBytes : 0, 1);
      step_ = handler_.PlanStep(now_, allowance);
      return;
    }
    QueueStep step = std::move(*std::exchange(step_, std::nullopt));
    if (inject_faults && GetRandomInt(30) == 0) {
      if (GetRandomInt(2) == 0) model_.RunStep(step, now_);  // Committed; the response is lost.
      handler_.ResetAfterError(std::move(step));
      return;
    }
    QueueStepResult result = model_.RunStep(step, now_);
    handler_.ApplyStepResult(std::move(step), std::move(result), now_);
    if (!rebalance_request_) return;
    ShardMask target_shards = 0;
    if (rebalance_request_->participation == Participation::kAttached) {
      target_shards = inject_faults && GetRandomInt(4) == 0 ? 0x55 : kAllShards;
    } else if (rebalance_request_->participation == Participation::kBorrowing) {
      target_shards = GetShardMask(0);
    }
    const ShardMask previous_shards = owned_shards_;
    owned_shards_ = (owned_shards_ & rebalance_request_->retained_shards) | target_shards;
    handler_.ApplyRebalanceResult({.handler_id = 1,
                                   .previous_shards = previous_shards,
                                   .owned_shards = owned_shards_,
                                   .target_shards = target_shards,
                                   .newest_position = model_.newest_position,
                                   .next_hold_due_in = model_.GetNextHoldDueIn(now_)},
                                  now_);
  }

  void AdvanceClock(Duration duration) {
    now_ += duration;
    handler_.SendDeliveries(now_);
    REQUIRE(handler_.scheduler().buffer().row_count() <= kSmallBudget.max_rows * 5 / 4 + 1);
  }

  // Runs without faults until only `blocked_key` has rows.
  void DrainQueue(OrderKey blocked_key = kNoKey) {
    const auto is_drained = [&] {
      return std::ranges::all_of(
          model_.rows, [&](const auto& row) { return row.second.attempt.key == blocked_key; });
    };
    for (int iteration = 0; !is_drained(); ++iteration) {
      REQUIRE(iteration < 20'000);
      EndTransactions();
      ReportOutcome(Outcome::Kind::kAck, blocked_key);
      AdvanceRoundTrip(false);
      AdvanceClock(blocked_key == kNoKey ? 10ms : 1ms);
    }
  }

  void CheckFinalStates() const {
    for (const QueuePosition position : model_.conflict_positions) {
      REQUIRE(committed_nonces_.contains(position));
      REQUIRE(failed_nonces_.contains(committed_nonces_.at(position)));
    }
    for (QueuePosition position = 1; position <= model_.newest_position; ++position) {
      const auto dead_letter = model_.dead_letter_attempt_counts.find(position);
      if (dead_letter == model_.dead_letter_attempt_counts.end()) {
        REQUIRE(acked_positions_.contains(position));
      } else if (!rejected_positions_.contains(position)) {
        REQUIRE(dead_letter->second == settings_.retry.max_attempts);
      }
    }
  }

  [[nodiscard]] std::size_t queue_row_count() const { return model_.rows.size(); }

 private:
  class FakeTransport final : public DeliveryTransport {
   public:
    explicit FakeTransport(Simulation& simulation) : simulation_(simulation) {}

    bool SendBatch(std::span<const Delivery> deliveries) override {
      for (const Delivery& delivery : deliveries) {
        const DeliveryAttempt& attempt = delivery.entry->attempt;
        REQUIRE(ContainsKey(simulation_.owned_shards_, attempt.key));
        // Delivering a row that sidepost.ack deleted after the read does not violate order.
        if (simulation_.model_.rows.contains(attempt.position)) {
          REQUIRE(simulation_.model_.IsDeliverable(attempt));
        } else {
          REQUIRE(simulation_.acked_positions_.contains(attempt.position));
        }
        if (delivery.entry->IsPoisonCandidate()) REQUIRE(deliveries.size() == 1);
        if (simulation_.handler_.scheduler().breaker().is_open()) {
          REQUIRE(simulation_.now_ >= simulation_.last_probe_at_ + CircuitBreaker::kProbeInterval);
          simulation_.last_probe_at_ = simulation_.now_;
        }
        simulation_.unanswered_attempts_.push_back(attempt);
      }
      return true;
    }

   private:
    Simulation& simulation_;
  };

  std::mt19937 random_;
  std::string name_ = "simulated";
  config::HandlerSettings settings_{.ack_timeout = 10s,
                                    .retry = {.max_attempts = 4, .backoff = 50ms, .max_delay = 1s},
                                    .circuit_breaker = {.is_enabled = GetRandomInt(4) != 0,
                                                        .failure_threshold = 1 + GetRandomInt(6)}};
  MemoryAccount send_account_{kMaxSendBytes};
  Handler handler_{name_, settings_, kSmallBudget, send_account_};
  QueueModel model_;
  Instant now_ = Instant(1h);
  ShardMask owned_shards_ = 0;
  TransportId last_transport_id_ = 0;
  std::map<TransportId, FakeTransport> transports_;
  std::vector<DeliveryAttempt> unanswered_attempts_;
  std::set<QueuePosition> acked_positions_;
  std::set<QueuePosition> rejected_positions_;
  std::map<QueuePosition, std::int64_t> committed_nonces_;  // Of each sidepost.ack that committed.
  std::set<std::int64_t> failed_nonces_;                    // Of each nack and reject.
  bool has_healthy_peer_ = false;
  Instant last_probe_at_;
  std::optional<RebalanceRequest> rebalance_request_;
  std::optional<QueueStep> step_;
};

TEST_CASE("the scheduler preserves order, loses no message and drains under random faults") {
  const unsigned seed = GENERATE(range(1U, 61U));
  CAPTURE(seed);
  Simulation simulation(seed);
  const int key_count = 1 + simulation.GetRandomInt(seed % 2 == 0 ? 5 : 100);
  for (int event_index = 0; event_index < 3000; ++event_index) {
    const int choice = simulation.GetRandomInt(200);
    if (choice < 24)
      simulation.AppendRow(simulation.GetRandomInt(3) == 0 ? 0
                                                           : simulation.GetRandomInt(key_count));
    if (choice >= 24 && choice < 54) simulation.ReportOutcome(Outcome::Kind::kAck);
    if (choice >= 54 && choice < 66)
      simulation.ReportOutcome(static_cast<Outcome::Kind>(simulation.GetRandomInt(6)));
    if (choice >= 66 && choice < 70) simulation.LockRow();
    if (choice >= 70 && choice < 76) simulation.EndTransactions();
    if (choice >= 76 && choice < 79) simulation.AttachTransport();
    if (choice >= 79 && choice < 82)
      simulation.DetachTransport(static_cast<DisconnectReason>(simulation.GetRandomInt(2)));
    if (choice == 82) simulation.AdvanceClock(6s);
    if (choice > 82) simulation.AdvanceRoundTrip(true);
    simulation.AdvanceClock(5ms);
  }
  simulation.AttachTransport();
  simulation.DrainQueue();
  simulation.CheckFinalStates();
}

TEST_CASE("a key whose entries exceed the prefetch budget does not delay other keys") {
  Simulation simulation(1);
  for (int i = 0; i < 1000; ++i) simulation.AppendRow(7);
  for (OrderKey key = 8; key < 58; ++key) simulation.AppendRow(key);
  simulation.DrainQueue(7);
  CHECK(simulation.queue_row_count() == 1000);
}

}  // namespace
}  // namespace sidepost::dispatch
