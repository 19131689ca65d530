// FailoverPolicy on several replicas that compete for one lease, under seeded faults.

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>

#include "replica/failover_policy.h"

namespace sidepost::replica {
namespace {

using namespace std::chrono_literals;
using telemetry::Dependency;

constexpr Instant kSimulationStart = Instant() + 1h;

enum class ReplicaFault : std::uint8_t {
  kNone,
  kKafkaUnreachable,  // A standby observes it too.
  kRevokedPrivilege,  // Only the lease holder observes it.
  kCrashed,
};

class LeaseSimulation {
 public:
  static constexpr std::size_t kReplicaCount = 3;
  using Faults = std::array<ReplicaFault, kReplicaCount>;

  explicit LeaseSimulation(unsigned seed) : random_(seed) {}

  void RunFor(Duration duration, const Faults& faults) {
    for (const Instant end = now_ + duration; now_ < end; now_ += 100ms) {
      if (now_ >= lease_expires_at_) holder_.reset();
      const std::size_t first_index = random_() % kReplicaCount;
      for (std::size_t offset = 0; offset < kReplicaCount; ++offset) {
        const std::size_t index = (first_index + offset) % kReplicaCount;
        if (faults.at(index) != ReplicaFault::kCrashed) RunReplica(index, faults.at(index));
      }
    }
  }

  Faults GenerateFaults() {
    Faults faults{};
    for (ReplicaFault& fault : faults) fault = static_cast<ReplicaFault>(random_() % 4);
    return faults;
  }

  [[nodiscard]] std::optional<std::size_t> holder() const { return holder_; }
  [[nodiscard]] int acquisition_count() const { return acquisition_count_; }

 private:
  struct ReplicaModel {
    FailoverPolicy policy{{}};
    Instant heartbeat_at;
    bool is_reported_healthy = false;
    PeerAvailability peers = PeerAvailability::kUnknown;
  };

  void RunReplica(std::size_t index, ReplicaFault fault) {
    ReplicaModel& model = replicas_.at(index);
    std::optional<Failure> failure;
    if (fault == ReplicaFault::kKafkaUnreachable) failure = {.dependency = Dependency::kKafka};
    if (fault == ReplicaFault::kRevokedPrivilege && holder_ == index) {
      failure = {.needs_cooldown = true};
    }
    model.policy.Update(failure, model.peers, now_);
    if (now_ - model.heartbeat_at >= 1s + (random_() % 3) * 100ms) SendHeartbeat(model);

    if (model.policy.is_yielding()) {
      if (holder_ == index) holder_.reset();
    } else if (!holder_ || holder_ == index) {
      acquisition_count_ += holder_ ? 0 : 1;
      holder_ = index;
      lease_expires_at_ = now_ + 6s;
    }
  }

  void SendHeartbeat(ReplicaModel& model) {
    model.heartbeat_at = now_;
    model.is_reported_healthy = !model.policy.failed_dependency();
    const bool has_peer = std::ranges::any_of(replicas_, [&](const ReplicaModel& peer) {
      return &peer != &model && peer.is_reported_healthy && now_ - peer.heartbeat_at <= 3s;
    });
    model.peers = has_peer ? PeerAvailability::kAvailable : PeerAvailability::kNone;
  }

  std::mt19937 random_;
  Instant now_ = kSimulationStart;
  std::array<ReplicaModel, kReplicaCount> replicas_;
  std::optional<std::size_t> holder_;
  Instant lease_expires_at_;
  int acquisition_count_ = 0;
};

TEST_CASE("simulated failover moves the lease to a healthy replica and keeps it there") {
  const unsigned seed = GENERATE(range(0U, 20U));
  CAPTURE(seed);
  LeaseSimulation simulation(seed);
  bool had_revoked_privilege = false;
  for (int phase = 0; phase < 12; ++phase) {
    const LeaseSimulation::Faults faults = simulation.GenerateFaults();
    const auto has_fault = [&](ReplicaFault fault) {
      return std::ranges::count(faults, fault) > 0;
    };
    had_revoked_privilege = had_revoked_privilege || has_fault(ReplicaFault::kRevokedPrivilege);
    CAPTURE(phase, faults);
    simulation.RunFor(had_revoked_privilege ? FailoverPolicy::kCooldownPolicy.max_delay + 30s : 15s,
                      faults);
    const int acquisition_count = simulation.acquisition_count();
    const std::size_t holder = simulation.holder().value_or(0);
    simulation.RunFor(60s, faults);

    if (has_fault(ReplicaFault::kNone)) CHECK(faults.at(holder) == ReplicaFault::kNone);
    if (has_fault(ReplicaFault::kNone) || !has_fault(ReplicaFault::kRevokedPrivilege)) {
      CHECK(simulation.acquisition_count() == acquisition_count);
      CHECK((simulation.holder() || !has_fault(ReplicaFault::kKafkaUnreachable)));
    }
  }
}

TEST_CASE("simulated failover slows down if every replica fails only while it holds the lease") {
  LeaseSimulation simulation(GENERATE(range(0U, 5U)));
  LeaseSimulation::Faults faults{};
  faults.fill(ReplicaFault::kRevokedPrivilege);
  simulation.RunFor(10min, faults);
  const int acquisition_count = simulation.acquisition_count();
  simulation.RunFor(10min, faults);
  // Each replica yields at most once in each cooldown of 2 minutes.
  CHECK(simulation.acquisition_count() - acquisition_count <= 18);
}

TEST_CASE("a failure with threshold 0 yields at once, and only while a peer is available") {
  FailoverPolicy policy({});
  const Failure failure{.threshold = 0s};
  policy.Update(failure, PeerAvailability::kUnknown, kSimulationStart);
  CHECK_FALSE(policy.is_yielding());
  policy.Update(failure, PeerAvailability::kAvailable, kSimulationStart);
  CHECK(policy.is_yielding());
  policy.Update(failure, PeerAvailability::kNone, kSimulationStart);
  CHECK_FALSE(policy.is_yielding());
}

TEST_CASE("a replica in its cooldown resumes without a peer, but still reports the failure") {
  FailoverPolicy policy({});
  const Failure failure{.needs_cooldown = true};
  policy.Update(failure, PeerAvailability::kAvailable, kSimulationStart);
  policy.Update(failure, PeerAvailability::kAvailable, kSimulationStart + 4s);
  CHECK_FALSE(policy.is_yielding());
  policy.Update(failure, PeerAvailability::kAvailable, kSimulationStart + 5s);
  policy.Update(std::nullopt, PeerAvailability::kAvailable, kSimulationStart + 6s);
  CHECK(policy.is_yielding());
  policy.Update(std::nullopt, PeerAvailability::kNone, kSimulationStart + 7s);
  CHECK_FALSE(policy.is_yielding());
  CHECK(policy.failed_dependency() == Dependency::kPostgres);
  policy.Update(std::nullopt, PeerAvailability::kNone, kSimulationStart + 15s);
  CHECK_FALSE(policy.failed_dependency());
}

TEST_CASE("a yield to unknown peers ends with the failure, without a cooldown") {
  FailoverPolicy policy({.yields_to_unknown_peers = true});
  policy.Update(std::nullopt, PeerAvailability::kAvailable, kSimulationStart);
  policy.Update(Failure{.needs_cooldown = true, .since = kSimulationStart},
                PeerAvailability::kUnknown, kSimulationStart + 9s);
  CHECK(policy.is_yielding());
  policy.Update(std::nullopt, PeerAvailability::kAvailable, kSimulationStart + 10s);
  CHECK_FALSE(policy.is_yielding());
}

}  // namespace
}  // namespace sidepost::replica
