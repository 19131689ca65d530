// Work moves away from a replica that is live but cannot do it.

#include <fmt/core.h>

#include <catch2/catch_test_macros.hpp>
#include <string>

#include "kafka/mock_cluster.h"
#include "support/counter_workload.h"
#include "support/kafka_client.h"
#include "support/numbered_events.h"
#include "support/operator_fixture.h"
#include "support/private_tables.h"
#include "support/proxy.h"
#include "support/servers.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

constexpr Millis kMaxYieldTime = 15s;
constexpr const char* kPublishingTopology = "publish: {Counted: '${TOPIC}'}";

bool IsRelayActive(const Sidecar& sidecar) {
  return sidecar.GetMetric("sidepost_relay_active") == 1;
}

void WaitUntilRelayActive(const Sidecar& sidecar) {
  WaitUntil("the replica holds the relay lease", [&] { return IsRelayActive(sidecar); });
}

TEST_CASE("a relay that cannot reach Kafka yields within 15 s, but only to a replica that can") {
  Database db;
  const Service service(db, kPublishingTopology);
  const Listener unresponsive_broker;
  Service isolated_service = service;
  isolated_service.brokers = fmt::format("127.0.0.1:{}", unresponsive_broker.port());
  const Sidecar isolated_holder(isolated_service);
  WaitUntilRelayActive(isolated_holder);
  const Sidecar isolated_standby(isolated_service);
  PublishNumberedEvents(db, service.topic, 1, 100, 5);
  CHECK(RemainsTrueFor([&] { return IsRelayActive(isolated_holder); }, 8s));
  CHECK(isolated_holder.GetMetric("sidepost_failovers_total") == 0);

  const Sidecar healthy_replica(service);
  const auto records = KafkaClient().WaitForRecords(service.topic, 100, kMaxYieldTime);
  CHECK(FindRecordViolations(records, 1, 100, 5) == kNoViolations);
  CHECK(IsRelayActive(healthy_replica));
  CHECK(isolated_holder.GetMetric("sidepost_failovers_total", {R"(worker="relay")"}) == 1);
}

// Uses librdkafka's mock cluster, because a real broker cannot fail one client's requests.
TEST_CASE("a relay whose batches are not acknowledged yields within 15 s") {
  constexpr int kNotEnoughReplicasError = 19;
  Database db;
  const Service service(db, kPublishingTopology);
  kafka::MockCluster cluster = kafka::MockCluster::Start().value();
  REQUIRE(cluster.CreateTopic(service.topic, 1));
  cluster.FailProduceRequests(kNotEnoughReplicasError, 1000);
  Service failing_service = service;
  failing_service.brokers = cluster.brokers();
  const Sidecar holder(failing_service);
  WaitUntilRelayActive(holder);
  const Sidecar standby(service);

  PublishNumberedEvents(db, service.topic, 1, 100, 5);
  const auto records = KafkaClient().WaitForRecords(service.topic, 100, kMaxYieldTime);
  CHECK(FindRecordViolations(records, 1, 100, 5) == kNoViolations);
}

// The first replica has its own role and route to Postgres, the relay lease, and some partitions.
struct PartialFailureFixture {
  PartialFailureFixture() {
    WaitUntil("the second replica consumes", [&] {
      workload.MeasureRoundTrip();
      return second_replica.sidecar.GetMetric("sidepost_received_total") > 0;
    });
  }

  Service BuildFirstService() {
    service.RunMigrate();
    db.Exec(fmt::format(R"(GRANT USAGE ON SCHEMA sidepost TO {0};
                           GRANT ALL ON ALL TABLES IN SCHEMA sidepost TO {0};
                           GRANT ALL ON ALL SEQUENCES IN SCHEMA sidepost TO {0};
                           GRANT ALL ON ALL FUNCTIONS IN SCHEMA sidepost TO {0})",
                        role.user));
    role.port = proxy.port();
    Service first_service = service;
    first_service.database_url = role.ToString();
    return first_service;
  }

  Database db;
  DatabaseUrl role = db.CreateRole();
  Proxy proxy{role.port};
  Service service{db, CounterWorkload::kTopology};
  CounterWorkload workload{db.url()};
  Replica first_replica{BuildFirstService(), workload};
  Millis warm_up_duration = workload.MeasureRoundTrip();
  Replica second_replica{service, workload};
};

TEST_CASE_METHOD(PartialFailureFixture, "a relay that fails every iteration yields within 15 s") {
  db.Exec("REVOKE SELECT ON sidepost.outbox FROM " + role.user);
  CHECK(workload.MeasureRoundTrip() < kMaxYieldTime);
  first_replica.sidecar.WaitForHealthText("yielded its work");
  CHECK(workload.FindViolations() == kNoViolations);
}

TEST_CASE_METHOD(PartialFailureFixture,
                 "an intake that cannot store yields within 15 s, and resumes when it is alone") {
  private_tables::SetInsertPrivilege(db, private_tables::Table::kInbox, role.user, false);
  CHECK(workload.MeasureRoundTrip() < kMaxYieldTime);

  private_tables::SetInsertPrivilege(db, private_tables::Table::kInbox, role.user, true);
  REQUIRE(second_replica.sidecar.Stop() == 0);
  CHECK(workload.MeasureRoundTrip() < kMaxYieldTime);
  CHECK(workload.FindViolations() == kNoViolations);
}

TEST_CASE_METHOD(PartialFailureFixture,
                 "an intake that cannot reach Postgres yields its partitions within 20 s") {
  proxy.BlackHoleAllConnections();
  CHECK(workload.MeasureRoundTrip() < 20s);
  CHECK(workload.FindViolations() == kNoViolations);
}

TEST_CASE("a frozen idle relay loses the notify lock, also if its role is set by SET ROLE") {
  Database db;
  const DatabaseUrl login = db.CreateRole();
  const DatabaseUrl owner = db.CreateRole();
  db.Exec(fmt::format(
      "GRANT CREATE ON DATABASE {0} TO {1}; GRANT {1} TO {2}; ALTER ROLE {2} SET role = {1}",
      db.name(), owner.user, login.user));
  Service service(db, kPublishingTopology);
  service.database_url = login.ToString();
  const auto list_lock_holders = [&] {
    return db.QueryColumn(R"(
        SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND datname = current_database()
          AND application_name = 'sidepost relay')");
  };
  Sidecar holder(service);
  WaitUntil("the relay holds the notify lock", [&] { return !list_lock_holders().empty(); });
  const Sidecar standby(service);
  const auto frozen_holders = list_lock_holders();
  holder.Freeze();
  CHECK(TryWaitUntil(
      [&] {
        const auto holders = list_lock_holders();
        return !holders.empty() && holders != frozen_holders;
      },
      kMaxYieldTime));
}

TEST_CASE("leases, liveness and retries follow a Postgres clock that steps back an hour") {
  OperatorFixture app("retry: {fast_delay: 5s}");
  Subscriber stream(app.sidecar.grpc(), "h");
  app.PublishEvent("k", "retried");
  stream.Nack(stream.ReceiveDelivery());
  app.WaitForRowCount(RowSet::kHolds, 1);
  app.sidecar.Kill();
  private_tables::SimulateClockStepBack(app.db, "1 hour");
  CHECK_FALSE(app.GetStatus().replicas(0).live());

  app.PublishEvent("other", "new");
  const Stopwatch stopwatch;
  const Sidecar successor(app.service);
  CHECK(Subscriber(successor.grpc(), "h").ReceiveAndAck(2).size() == 2);
  CHECK(stopwatch.GetElapsedTime() < kMaxYieldTime);
  WaitUntil("the dead replica has expired", [&] { return app.GetStatus().replicas_size() == 1; });
}

TEST_CASE("status is healthy within 5 s of the end of a 13 s Postgres hang", "[alone]") {
  const PrivatePostgres postgres;
  const Database db(postgres.url());
  const Service service(db, CounterWorkload::kTopology);
  CounterWorkload workload(db.url());
  const Replica replica(service, workload);
  workload.MeasureRoundTrip();
  {
    const auto load = workload.IncrementInBackground();
    postgres.Freeze();
    CHECK(RemainsTrueFor([&] { return replica.sidecar.HttpGet("/livez").status == 200; }, 13s));
    postgres.Unfreeze();
    const auto is_healthy = [&] {
      return service.RunCommand({"status", "--check"}).exit_code == 0;
    };
    const Stopwatch stopwatch;
    // The first heartbeats after the hang still report it.
    WaitUntil("status is healthy for 2 s", [&] { return RemainsTrueFor(is_healthy, 2s); });
    CHECK(stopwatch.GetElapsedTime() < 5s + 2s);
  }
  CHECK(workload.FindViolations() == kNoViolations);
}

TEST_CASE("a service that only consumes needs no right to write to Kafka") {
  const PrivateKafka broker(PrivateKafka::GetAuthorizerOptions());
  KafkaClient kafka(broker.brokers());
  Database db;
  Service service(db, "handlers: {h: {topics: ['${TOPIC}']}}");
  service.brokers = broker.brokers();
  kafka.CreateTopic(service.topic);
  kafka.ProduceRecords({BuildEventRecord(service.topic, "Placed", "k", "1")});
  kafka.DenyTopicOperation("*", "WRITE");
  kafka.DenyIdempotentWrite();

  const Sidecar sidecar(service);
  CHECK(Subscriber(sidecar.grpc(), "h").ReceiveAndAck(1).at(0).payload == "1");
  sidecar.WaitForHealthStatus(200);
  CHECK(RemainsTrueFor([&] { return sidecar.HttpGet("/health").status == 200; }, 3s));
  CHECK_FALSE(sidecar.ReadLog().contains("authorization failed"));

  PublishNumberedEvents(db, service.topic, 2, 2);
  sidecar.WaitForHealthText("the Kafka producer fails repeatedly");
  kafka.DeleteTopicAcls("*");
  CHECK(kafka.WaitForRecords(service.topic, 2).size() == 2);
  sidecar.WaitForHealthStatus(200);
}

}  // namespace
}  // namespace sidepost::test
