// Intake's core on several replicas, against models of Kafka and Postgres, under seeded faults.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "unit/intake/replica_model.h"

namespace sidepost::intake::model {
namespace {

using namespace std::chrono_literals;
using Violations = std::vector<std::string>;

constexpr int kReplicaCount = 3;

// While DescribeTopics fails, the core stores records without verifying the topic's id. A topic
// that is recreated in that period is stored completely but not in order, so a run injects only
// one of these two faults.
enum class MetadataFault : std::uint8_t { kRecreatedTopics, kDescribeFailures };

class IntakeSimulation {
 public:
  explicit IntakeSimulation(unsigned seed) : environment_(seed) {
    environment_.handler_topics = {"a", "b"};
    for (const std::string& topic : environment_.handler_topics) {
      environment_.cluster.CreateTopic(topic, 2, environment_.now);
    }
    for (int id = 0; id < kReplicaCount; ++id) RestartReplica(id);
  }

  Environment& environment() { return environment_; }
  Replica& GetReplica(int id) { return replicas_.at(static_cast<std::size_t>(id)).value(); }

  void RunWithFaults(int step_count, MetadataFault metadata_fault) {
    environment_.failure_percent = 4;
    if (metadata_fault == MetadataFault::kDescribeFailures) {
      environment_.describe_failure_percent = 30;
    }
    for (int step = 0; step < step_count; ++step) {
      if (environment_.PickIndex(60) == 0) InjectFault(metadata_fault);
      RunWorkloadStep();
    }
  }

  void RunWorkloadStep() {
    if (environment_.PickIndex(5) == 0) {
      const auto [topic, partition] = PickPartition();
      environment_.cluster.Append(topic, partition, /*is_record=*/environment_.PickIndex(5) != 0);
    }
    environment_.now += 1ms * environment_.PickIndex(20);
    GetReplica(environment_.PickIndex(kReplicaCount)).RunStep();
  }

  // Runs without faults or new records, for longer than any of the core's intervals.
  void Drain() {
    environment_.failure_percent = 0;
    environment_.describe_failure_percent = 0;
    for (int round = 0; round < 600; ++round) {
      environment_.now += 25ms;
      for (int id = 0; id < kReplicaCount; ++id) GetReplica(id).RunStep();
    }
  }

  // Each partition's records must be in the inbox, in offset order. Those that a seek skipped are
  // exempt, and a deleted topic may lack a suffix.
  [[nodiscard]] Violations FindViolations() const {
    const Postgres& database = environment_.database;
    Violations violations;
    std::map<PartitionKey, std::int64_t> end_offsets;
    for (const RecordId& id : database.inbox_rows()) {
      if (database.IsSkippedBySeek(id)) continue;
      std::int64_t& end_offset = end_offsets[{id.topic_id, id.partition}];
      if (id.offset < end_offset) violations.push_back(FormatViolation("reordered", id));
      end_offset = std::max(end_offset, id.offset + 1);
    }
    const std::set<RecordId> stored(database.inbox_rows().begin(), database.inbox_rows().end());
    for (const auto& [key, log] : environment_.cluster.logs()) {
      const bool is_deleted = environment_.cluster.IsDeleted(key.first);
      const std::int64_t end_offset = is_deleted ? end_offsets[key] : std::ssize(log);
      for (RecordId id{key.first, key.second, 0}; id.offset < end_offset; ++id.offset) {
        if (log[static_cast<std::size_t>(id.offset)] && !stored.contains(id) &&
            !database.IsSkippedBySeek(id)) {
          violations.push_back(FormatViolation("lost", id));
        }
      }
    }
    return violations;
  }

  // The partitions whose commit in the group is not at the end of their log, markers included.
  [[nodiscard]] std::vector<PartitionKey> ListLaggingCommits() const {
    const Kafka& cluster = environment_.cluster;
    std::vector<PartitionKey> lagging;
    for (const auto& [name, topic] : cluster.topics()) {
      for (std::int32_t partition = 0; partition < topic.partition_count; ++partition) {
        const std::int64_t end_offset = std::ssize(cluster.logs().at({topic.id, partition}));
        const auto commit = cluster.commits().find({name, partition});
        if (commit == cluster.commits().end() || commit->second.offset != end_offset) {
          lagging.emplace_back(name, partition);
        }
      }
    }
    return lagging;
  }

 private:
  static std::string FormatViolation(std::string_view kind, const RecordId& id) {
    return fmt::format("{}: {} partition {} offset {}", kind, id.topic_id, id.partition, id.offset);
  }

  PartitionKey PickPartition() {
    const auto& names = environment_.handler_topics;
    const std::string& topic =
        names[static_cast<std::size_t>(environment_.PickIndex(std::ssize(names)))];
    return {topic, environment_.PickIndex(environment_.cluster.topics().at(topic).partition_count)};
  }

  void RestartReplica(int id) {
    environment_.cluster.LeaveGroup(id);
    replicas_.at(static_cast<std::size_t>(id)).emplace(id, environment_);
  }

  void InjectFault(MetadataFault metadata_fault) {
    Kafka& cluster = environment_.cluster;
    const int replica_id = environment_.PickIndex(kReplicaCount);
    const auto [topic, partition] = PickPartition();
    const int choice = environment_.PickIndex(20);
    if (choice < 4) {
      GetReplica(replica_id).DelayRebalancesUntil(environment_.now + 3s);
      cluster.Rebalance();
    } else if (choice < 5) {
      GetReplica(replica_id).YieldUntil(environment_.now + 3s);
    } else if (choice < 6) {
      cluster.Rebalance();
    } else if (choice < 8) {
      RestartReplica(replica_id);
    } else if (choice < 12) {
      environment_.database.LoseCommits(1 + environment_.PickIndex(8));
    } else if (choice < 15) {
      const PartitionKey key{cluster.topics().at(topic).id, partition};
      environment_.database.Seek(key,
                                 environment_.PickIndex(std::ssize(cluster.logs().at(key)) + 1));
    } else if (choice < 17) {
      environment_.now += 20s;  // Every replica was frozen.
    } else if (choice < 18) {
      cluster.AddPartition(topic);
    } else if (metadata_fault == MetadataFault::kRecreatedTopics) {
      cluster.CreateTopic(topic, 1 + environment_.PickIndex(3), environment_.now);
    }
  }

  Environment environment_;
  std::array<std::optional<Replica>, kReplicaCount> replicas_;
};

// Returns true if one of the first seeds has a violation of this kind.
bool DetectsPlantedBug(PlantedBug bug, std::string_view kind) {
  for (unsigned seed = 1; seed <= 10; ++seed) {
    IntakeSimulation simulation(seed);
    simulation.environment().planted_bug = bug;
    simulation.RunWithFaults(2000, MetadataFault::kRecreatedTopics);
    simulation.Drain();
    const auto has_kind = [&](const std::string& text) { return text.starts_with(kind); };
    if (std::ranges::any_of(simulation.FindViolations(), has_kind)) return true;
  }
  return false;
}

TEST_CASE("under faults, intake stores every record in partition order", "[intake]") {
  const auto metadata_fault =
      GENERATE(MetadataFault::kRecreatedTopics, MetadataFault::kDescribeFailures);
  int fenced_count = 0;
  for (unsigned seed = 1; seed <= 40; ++seed) {
    CAPTURE(seed, metadata_fault);
    IntakeSimulation simulation(seed);
    simulation.RunWithFaults(2000, metadata_fault);
    simulation.Drain();
    const auto violations = simulation.FindViolations();
    CAPTURE(violations);
    REQUIRE(violations.empty());
    REQUIRE(simulation.ListLaggingCommits().empty());
    REQUIRE(!simulation.environment().database.inbox_rows().empty());
    fenced_count += simulation.environment().fenced_count;
  }
  CHECK(fenced_count > 0);
}

TEST_CASE("the intake checker detects a planted loss", "[intake]") {
  CHECK(DetectsPlantedBug(PlantedBug::kDropRecord, "lost"));
  CHECK(DetectsPlantedBug(PlantedBug::kSkipFencing, "lost"));
}

TEST_CASE("the intake checker detects a planted reordering", "[intake]") {
  CHECK(DetectsPlantedBug(PlantedBug::kReverseBatch, "reordered"));
}

TEST_CASE("a topic that one replica cannot parse is stored by the other replicas", "[intake]") {
  IntakeSimulation simulation(GENERATE(range(1U, 6U)));
  simulation.GetReplica(0).SetUnsupportedTopic("b");
  for (int step = 0; step < 2000; ++step) {
    if (step % 200 == 0) simulation.environment().cluster.Rebalance();
    simulation.RunWorkloadStep();
  }
  simulation.Drain();
  const auto violations = simulation.FindViolations();
  CAPTURE(violations);
  CHECK(violations.empty());
  CHECK(simulation.GetReplica(0).stored_topics() == std::set<std::string>{"a"});
  CHECK(simulation.GetReplica(0).GetCause(telemetry::Dependency::kTopics) ==
        "this replica does not consume topic b: unknown format");
  CHECK(simulation.GetReplica(1).GetCause(telemetry::Dependency::kTopics).empty());
}

}  // namespace
}  // namespace sidepost::intake::model
