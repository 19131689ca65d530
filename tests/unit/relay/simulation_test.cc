// Two relays against models of Postgres and Kafka, under seeded schedules of writes and faults.

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dead_letters/reasons.h"
#include "unit/relay/simulated_replica.h"

namespace sidepost::relay::simulation {
namespace {

using namespace std::chrono_literals;

constexpr unsigned kSeedCount = 100;
constexpr int kStepCount = 1000;
constexpr int kMaxAttempts = 3;
constexpr std::size_t kMaxMessageBytes = 5000;
constexpr std::size_t kMaxRowBytes = 7000;  // A larger row is read without its event.
constexpr std::array<std::string_view, 3> kTopics{"orders", "payments", "audit"};

int ComputePartition(std::string_view key, int partition_count) {
  return (key.front() + key.back()) % partition_count;
}

// The limits are small, so that the workload reaches them.
CoreOptions BuildCoreOptions() {
  CoreOptions options;
  options.outbox.max_message_bytes = kMaxMessageBytes;
  options.outbox.retry = {.max_attempts = kMaxAttempts, .backoff = 100ms, .max_delay = 1s};
  options.select_partition_function = [](config::Partitioner) { return &ComputePartition; };
  options.max_read_rows = 6;
  options.max_read_bytes = 8000;
  options.log_budget_bytes = 30'000;
  options.parked_budget_bytes = 12'000;
  return options;
}

class Simulation {
 public:
  explicit Simulation(unsigned seed)
      : environment_{.random = std::mt19937(seed),
                     .options = BuildCoreOptions(),
                     .postgres = PostgresModel(kMaxRowBytes),
                     .kafka = KafkaModel({{std::string(kTopics[0]), {.partition_count = 3}},
                                          {std::string(kTopics[1]), {.partition_count = 2}},
                                          {std::string(kTopics[2]), {.partition_count = 1}}})} {
    environment_.run_writers = [this] {
      if (environment_.has_faults && environment_.PickOneIn(3)) RunWriterStep();
    };
  }

  [[nodiscard]] Environment& environment() { return environment_; }

  // Runs the workload with faults, then without either until the backlog is drained.
  std::set<Violation> RunAndCheck() {
    for (int step = 0; step < kStepCount; ++step) {
      if (environment_.PickOneIn(3)) RunWriterStep();
      if (environment_.PickOneIn(25)) InjectFault();
      if (environment_.PickOneIn(150)) ClearFaults();
      RunRelayStep(environment_.PickOneIn(100) ? 2s : 1ms * environment_.PickIndex(20));
    }
    environment_.has_faults = false;
    ClearFaults();
    while (environment_.postgres.open_transaction_count() > 0) EndTransaction(true);
    const Instant deadline = environment_.now + 60s;
    while (!IsDrained() && environment_.now < deadline) RunRelayStep(10ms);
    if (!IsDrained()) environment_.violations.insert(Violation::kBacklogNotDrained);
    CheckHistory();
    return environment_.violations;
  }

 private:
  ModelEvent GenerateEvent() {
    ModelEvent event;
    event.topic = kTopics.at(environment_.PickIndex(kTopics.size()));
    if (!environment_.PickOneIn(10)) event.key = "key-" + std::to_string(environment_.PickIndex(5));
    event.bytes = environment_.PickOneIn(12) ? 2000 + environment_.PickIndex(6000) : 100;
    if (environment_.PickOneIn(25)) {
      event.deliver_at = environment_.now + 100ms * environment_.PickIndex(30);
    }
    event.is_rejected_by_broker = environment_.PickOneIn(60);
    if (environment_.PickOneIn(30)) {
      event.failure_count = 1 + static_cast<int>(environment_.PickIndex(kMaxAttempts));
    }
    return event;
  }

  void RunWriterStep() {
    if (environment_.PickIndex(4) < environment_.postgres.open_transaction_count()) {
      EndTransaction(!environment_.PickOneIn(8));
      return;
    }
    std::vector<ModelEvent> events(1 + environment_.PickIndex(4));
    for (ModelEvent& event : events) event = GenerateEvent();
    environment_.postgres.BeginTransaction(std::move(events));
  }

  void EndTransaction(bool must_commit) {
    PostgresModel& postgres = environment_.postgres;
    postgres.EndTransaction(environment_.PickIndex(postgres.open_transaction_count()), must_commit);
    for (SimulatedReplica& replica : replicas_) replica.NotifyCommit();
  }

  SimulatedReplica& PickReplica() { return replicas_.at(environment_.PickIndex(replicas_.size())); }

  void InjectFault() {
    const std::string topic(kTopics.at(environment_.PickIndex(kTopics.size())));
    switch (environment_.PickIndex(14)) {
      case 0:
        return PickReplica().KillProcess();
      case 1:
        return PickReplica().AcquireLease();
      case 2:
        return PickReplica().ReplaceProducer();
      case 3:
        return PickReplica().RequestStop();
      case 4:
        return replicas_.front().SetUnsupportedTopic(topic);
      case 5:
        return environment_.postgres.SetPaused(true);
      case 6:
        return environment_.kafka.SetReachable(false, environment_.now);
      case 7:
        environment_.kafka.topics().at(topic).state = TopicState::kForbidden;
        return;
      case 8:
        environment_.kafka.topics().at(topic).state = TopicState::kStalled;
        return;
      case 9:
      case 10:
        environment_.postgres.SimulateCrash();
        for (SimulatedReplica& replica : replicas_) replica.DropLease();
        return;
      default:
        environment_.postgres.SetPaused(false);
        environment_.kafka.SetReachable(true, environment_.now);
    }
  }

  void ClearFaults() {
    environment_.postgres.SetPaused(false);
    environment_.kafka.SetReachable(true, environment_.now);
    for (auto& [name, topic] : environment_.kafka.topics()) topic.state = TopicState::kHealthy;
    replicas_.front().SetUnsupportedTopic(std::nullopt);
  }

  void CompleteBatch() {
    Interruption interruption = Interruption::kNone;
    if (environment_.has_faults && environment_.PickOneIn(40)) {
      interruption =
          environment_.PickOneIn(2) ? Interruption::kBeforeWrite : Interruption::kAfterWrite;
    }
    const auto completed = environment_.kafka.CompleteBatch(
        environment_.PickIndex(environment_.kafka.in_flight().size()), interruption,
        environment_.postgres.events());
    if (!completed) return;
    for (SimulatedReplica& replica : replicas_) {
      replica.ReceiveReport(completed->first, completed->second);
    }
  }

  void RunRelayStep(Duration elapsed_time) {
    environment_.now += elapsed_time;
    if (environment_.is_lease_vacant) PickReplica().AcquireLease();
    for (std::size_t count = environment_.PickIndex(4);
         count > 0 && !environment_.kafka.in_flight().empty(); --count) {
      CompleteBatch();
    }
    for (SimulatedReplica& replica : replicas_) replica.RunIfDue();

    // Each source can exceed its budget by one read.
    const CoreOptions& options = environment_.options;
    const std::size_t max_read_bytes =
        (options.max_read_rows * kEntryOverheadBytes) + options.max_read_bytes + kMaxRowBytes;
    const std::size_t max_core_bytes =
        options.log_budget_bytes + options.parked_budget_bytes + (2 * max_read_bytes);
    if (environment_.postgres.allocated_bytes() > replicas_.size() * max_core_bytes) {
      environment_.violations.insert(Violation::kMemoryLimitExceeded);
    }
  }

  [[nodiscard]] bool IsDrained() const {
    return environment_.postgres.IsDrained() && environment_.postgres.allocated_bytes() == 0 &&
           environment_.kafka.in_flight().empty();
  }

  void CheckHistory() {
    const auto& events = environment_.postgres.events();
    const auto& dead_letters = environment_.postgres.tables().dead_letters;
    std::set<Violation>& violations = environment_.violations;
    std::set<EventIndex> sent_events;
    // By topic and key: the last event that was written for the first time, and its partition.
    std::map<std::pair<std::string, std::string>, std::pair<EventIndex, int>> last_first_copies;
    for (const auto& [index, partition] : environment_.kafka.records()) {
      const ModelEvent& event = events[index];
      if (!event.is_committed) violations.insert(Violation::kUncommittedEventSent);
      if (!sent_events.insert(index).second) {
        environment_.coverage.insert("duplicate record");
        continue;
      }
      // A dead letter frees its key, so a fenced relay's late copy of it has no order.
      if (!event.key || event.deliver_at || dead_letters.contains(index)) continue;
      auto& last =
          last_first_copies.try_emplace({event.topic, *event.key}, index, partition).first->second;
      if (last.first > index || last.second != partition) {
        violations.insert(Violation::kReorderedEvent);
      }
      last.first = index;
    }
    for (EventIndex index = 0; index < events.size(); ++index) {
      const ModelEvent& event = events[index];
      const std::size_t dead_letter_count = dead_letters.count(index);
      const bool is_undeliverable = event.is_rejected_by_broker || event.bytes > kMaxMessageBytes ||
                                    event.failure_count >= kMaxAttempts;
      if (dead_letter_count > (event.is_committed && is_undeliverable ? 1U : 0U)) {
        violations.insert(Violation::kUnjustifiedDeadLetter);
      }
      if (event.is_committed && dead_letter_count == 0 && !sent_events.contains(index)) {
        violations.insert(Violation::kLostEvent);
      }
    }
  }

  Environment environment_;
  std::array<SimulatedReplica, 2> replicas_{SimulatedReplica(environment_),
                                            SimulatedReplica(environment_)};
};

TEST_CASE("the simulated relay sends every committed event in key order, in bounded memory") {
  std::set<std::string_view> coverage;
  for (unsigned seed = 1; seed <= kSeedCount; ++seed) {
    CAPTURE(seed);
    Simulation simulation(seed);
    const auto violations = simulation.RunAndCheck();
    CAPTURE(violations);
    REQUIRE(violations.empty());
    coverage.merge(simulation.environment().coverage);
  }
  CHECK(coverage == std::set<std::string_view>{
                        "close for a pause", "cursor with holes", "drained shutdown",
                        "duplicate record", "failed read by ctid", "fenced checkpoint", "handover",
                        "parked read", "retry hold", "stall", dead_letters::kRetryExhausted,
                        dead_letters::kTransportNonRetriable});
}

TEST_CASE("the relay's simulation detects two records of a key that are swapped") {
  Simulation simulation(1);
  const auto& events = simulation.environment().postgres.events();
  simulation.environment().tampering.edit_produced_records = [&](std::vector<EventIndex>& records) {
    if (records.size() > 1 && events[records[0]].key == events[records[1]].key) {
      std::swap(records[0], records[1]);
    }
  };
  CHECK(simulation.RunAndCheck() == std::set{Violation::kReorderedEvent});
}

TEST_CASE("the relay's simulation detects a failed batch that is reported as delivered") {
  Simulation simulation(1);
  simulation.environment().tampering.edit_delivery_report = [](kafka::DeliveryReport& report) {
    if (report.status == kafka::DeliveryStatus::kRejected) {
      report.status = kafka::DeliveryStatus::kDelivered;
    }
  };
  CHECK(simulation.RunAndCheck().contains(Violation::kLostEvent));
}

TEST_CASE("the relay's simulation detects a single event that is dropped from the reads") {
  Simulation simulation(1);
  std::optional<EventIndex> dropped_index;
  simulation.environment().tampering.edit_log_read = [&](EntryBatch& batch) {
    if (!dropped_index && batch.entries.size() > 1) {
      dropped_index = ToEventIndex(batch.entries.front().event.id);
    }
    // The core treats an entry without an event as a deleted row, and settles it.
    for (OutboxEntry& entry : batch.entries) {
      if (ToEventIndex(entry.event.id) != dropped_index) continue;
      entry.has_event = false;
      entry.bytes = 0;
    }
  };
  CHECK(simulation.RunAndCheck() == std::set{Violation::kLostEvent});
}

}  // namespace
}  // namespace sidepost::relay::simulation
