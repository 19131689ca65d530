// Intake during consumer group rebalances and Postgres outages.

#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <string>
#include <vector>

#include "support/kafka_client.h"
#include "support/private_tables.h"
#include "support/servers.h"
#include "support/sidecar.h"

namespace sidepost::test {
namespace {

constexpr int kSharedTopicPartitionCount = 4;

// Replicas of one service that share a topic.
struct ConsumerGroupFixture {
  explicit ConsumerGroupFixture(const std::string& server_url = GetSharedDatabaseUrl())
      : db(server_url), service(db, "handlers: {h: {topics: ['${TOPIC}']}}") {
    kafka.CreateTopic(service.topic, kSharedTopicPartitionCount);
  }

  void ProduceToEachPartition() {
    std::vector<Record> records;
    for (int partition = 0; partition < kSharedTopicPartitionCount; ++partition) {
      records.push_back(BuildEventRecord(service.topic, "T", std::nullopt, "x"));
      records.back().partition = partition;
    }
    kafka.ProduceRecords(records);
    produced_count += kSharedTopicPartitionCount;
  }

  void WaitUntilAllStored() { private_tables::WaitForRowCount(db, RowSet::kInbox, produced_count); }

  void WaitForAssignment(const Sidecar& replica) {
    WaitUntil("the replica has partitions", [&] {
      ProduceToEachPartition();
      WaitUntilAllStored();
      return replica.GetMetric("sidepost_received_total") > 0;
    });
  }

  std::vector<int64_t> GetCommittedOffsets() {
    return kafka.GetCommittedOffsets(service.group, service.topic);
  }
  std::vector<int64_t> GetEndOffsets() const {
    return std::vector<int64_t>(kSharedTopicPartitionCount,
                                produced_count / kSharedTopicPartitionCount);
  }

  Database db;
  Service service;
  KafkaClient kafka;
  int64_t produced_count = 0;
};

TEST_CASE("the partitions of a stopped or killed replica are reassigned", "[intake][alone]") {
  ConsumerGroupFixture fixture;
  const Sidecar remaining(fixture.service);
  fixture.WaitForAssignment(remaining);
  Sidecar departing(fixture.service);
  fixture.WaitForAssignment(departing);

  Millis time_limit = 10s;
  SECTION("stopped") {
    CHECK(departing.Stop() == 0);
    time_limit = 1s;
  }
  SECTION("killed") { departing.Kill(); }
  const Stopwatch reassignment_timer;
  fixture.ProduceToEachPartition();
  fixture.WaitUntilAllStored();
  CHECK(reassignment_timer.GetElapsedTime() < time_limit);
}

TEST_CASE("while Postgres is down past max.poll.interval.ms, rebalances commit no offset",
          "[intake]") {
  const PrivatePostgres postgres;
  ConsumerGroupFixture fixture(postgres.url());
  fixture.service.kafka = "properties: {session.timeout.ms: 3000, max.poll.interval.ms: 3000}";
  Sidecar remaining(fixture.service);
  fixture.WaitForAssignment(remaining);
  Sidecar departing(fixture.service);
  fixture.WaitForAssignment(departing);
  Sidecar rejoining(fixture.service);
  fixture.WaitForAssignment(rejoining);
  const auto offsets_before = fixture.GetEndOffsets();
  WaitUntil("the group has committed the offsets",
            [&] { return fixture.GetCommittedOffsets() == offsets_before; });

  postgres.Stop();
  const auto count_log_lines = [&] { return std::ranges::count(remaining.ReadLog(), '\n'); };
  const auto line_count_before = count_log_lines();
  const Millis cpu_time_before = remaining.process().GetCpuTime();
  for (int round = 0; round < 100; ++round) fixture.ProduceToEachPartition();
  // A new process would wait for Postgres. One that is frozen past its session timeout rejoins.
  rejoining.Freeze();
  CHECK(RemainsTrueFor([&] { return fixture.GetCommittedOffsets() == offsets_before; }, 4s));
  rejoining.Unfreeze();
  CHECK(departing.Stop() == 0);
  CHECK(RemainsTrueFor([&] { return fixture.GetCommittedOffsets() == offsets_before; }, 4s));
  CHECK(remaining.HttpGet("/health").status == 503);
  CHECK(count_log_lines() - line_count_before < 30);
  CHECK(remaining.process().GetCpuTime() - cpu_time_before < 1s);

  postgres.Start();
  fixture.db.Reconnect();
  fixture.WaitUntilAllStored();
  WaitUntil("the group has committed the offsets",
            [&] { return fixture.GetCommittedOffsets() == fixture.GetEndOffsets(); });
  remaining.WaitForHealthStatus(200);
}

}  // namespace
}  // namespace sidepost::test
