// The relay against brokers that are unavailable, return errors or do not respond.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <optional>
#include <string>
#include <vector>

#include "kafka/mock_cluster.h"
#include "support/kafka_client.h"
#include "support/numbered_events.h"
#include "support/private_tables.h"
#include "support/servers.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE("a broker's outage costs no event and no attempt, even across a kill") {
  const PrivateKafka broker;
  Database db;
  Service service(db,
                  "publish: {Counted: '${TOPIC}'}\n"
                  "outbox: {retry: {max_attempts: 2, fast_delay: 10ms}}");
  service.brokers = broker.brokers();
  std::optional<Sidecar> sidecar(service);
  PublishNumberedEvents(db, service.topic, 1, 10, 3);
  WaitUntilRelayed(db);

  broker.Kill();
  PublishNumberedEvents(db, service.topic, 11, 20, 3);
  sidecar->WaitForHealthStatus(503);
  CHECK(sidecar->HttpGet("/readyz").status == 200);
  sidecar->Kill();

  sidecar.emplace(service);  // Starts while the broker is down.
  PublishNumberedEvents(db, service.topic, 21, 30, 3);
  sidecar->WaitForHealthText("Connection refused");
  CHECK(sidecar->HttpGet("/health").status == 503);
  CHECK(sidecar->HttpGet("/readyz").status == 200);
  broker.Start();
  WaitUntilRelayed(db);

  broker.Freeze();  // The next produce batches stay in flight.
  PublishNumberedEvents(db, service.topic, 31, 40, 3);
  sidecar->WaitForHealthStatus(503);
  broker.Unfreeze();
  WaitUntilRelayed(db);

  sidecar->WaitForHealthStatus(200);
  CHECK(FindRecordViolations(KafkaClient(broker.brokers()).ReadAllRecords(service.topic), 1, 40,
                             3) == kNoViolations);
  CHECK(private_tables::CountRows(db, RowSet::kDeadLetters) == 0);
}

TEST_CASE("an unauthorized topic blocks only its own events, which drain in order once allowed") {
  const PrivateKafka broker(PrivateKafka::GetAuthorizerOptions());
  KafkaClient kafka(broker.brokers());
  for (const std::string operation : {"WRITE", "ALL"}) {
    CAPTURE(operation);
    Database db;
    Service service(db, "outbox: {retry: {max_attempts: 1}}");
    service.brokers = broker.brokers();
    const std::string denied_topic = service.topic + ".denied";
    kafka.CreateTopic(denied_topic);
    kafka.DenyTopicOperation(denied_topic, operation);

    std::optional<Sidecar> sidecar(service);
    PublishNumberedEvents(db, denied_topic, 1, 10'000, 50);
    PublishNumberedEvents(db, service.topic, 1, 1);
    CHECK(kafka.WaitForRecords(service.topic, 1).size() == 1);
    sidecar->WaitForHealthText("authorization failed");
    const Stopwatch stop_timer;
    CHECK(sidecar->Stop() == 0);
    CHECK(stop_timer.GetElapsedTime() < 10s);  // Well below shutdown_timeout.

    sidecar.emplace(service);
    sidecar->WaitForHealthText("authorization failed");
    kafka.DeleteTopicAcls(denied_topic);
    PublishNumberedEvents(db, denied_topic, 10'001, 10'100, 50);
    WaitUntilRelayed(db);
    CHECK(FindRecordViolations(kafka.ReadAllRecords(denied_topic), 1, 10'100, 50) == kNoViolations);
    CHECK(private_tables::CountRows(db, RowSet::kDeadLetters) == 0);
  }
}

// Uses librdkafka's mock cluster, because a real broker cannot inject produce errors.
struct MockBrokerFixture {
  static constexpr int kUnknownServerError = -1;
  static constexpr int kNotEnoughReplicas = 19;

  MockBrokerFixture() {
    REQUIRE(cluster.CreateTopic(service.topic, 1));
    service.brokers = cluster.brokers();
    // In the mock cluster, a joining member waits for the previous member's session timeout.
    service.kafka = "properties: {session.timeout.ms: 2000, heartbeat.interval.ms: 500}";
  }

  // The next records of the topic, deduplicated by the inbox.
  static std::vector<Record> ConsumeRecords(const Sidecar& sidecar, size_t record_count) {
    const auto deliveries = Subscriber(sidecar.grpc(), "h").ReceiveAndAck(record_count);
    std::vector<Record> records(deliveries.begin(), deliveries.end());
    std::ranges::sort(records, {}, &Record::offset);
    WaitUntil("the acks are stored", [&] { return sidecar.GetMetric("sidepost_in_flight") == 0; });
    return records;
  }

  kafka::MockCluster cluster = kafka::MockCluster::Start().value();
  Database db;
  Service service{db, "publish: {Counted: '${TOPIC}'}\nhandlers: {h: {topics: ['${TOPIC}']}}\n"};
};

TEST_CASE_METHOD(MockBrokerFixture, "an event that waits for a retry blocks only its own key") {
  service.extra_yaml += "outbox: {retry: {fast_delay: 1h, max_delay: 1h}}";
  std::optional<Sidecar> sidecar(service);
  cluster.FailProduceRequests(kUnknownServerError, 1);
  PublishNumberedEvents(db, service.topic, 1, 1, 2);
  sidecar->WaitForHealthText("waits for a retry");
  PublishNumberedEvents(db, service.topic, 2, 4, 2);
  CHECK(GetPayloads(ConsumeRecords(*sidecar, 2)) == std::vector<std::string>{"2", "4"});

  REQUIRE(sidecar->Stop() == 0);
  sidecar.emplace(service);
  PublishNumberedEvents(db, service.topic, 5, 6, 2);
  CHECK(GetPayloads(ConsumeRecords(*sidecar, 1)) == std::vector<std::string>{"6"});

  private_tables::MakeParkedRetriesDue(db);
  CHECK(GetPayloads(ConsumeRecords(*sidecar, 3)) == std::vector<std::string>{"1", "3", "5"});
  WaitUntilRelayed(db);
}

TEST_CASE_METHOD(MockBrokerFixture, "an event that fails max_attempts times is a dead letter") {
  service.extra_yaml += "outbox: {retry: {max_attempts: 3, fast_delay: 50ms}}";
  const Sidecar sidecar(service);
  cluster.FailProduceRequests(kUnknownServerError, 3);
  PublishNumberedEvents(db, service.topic, 1, 1);
  WaitUntilRelayed(db);
  PublishNumberedEvents(db, service.topic, 2, 2);
  CHECK(GetPayloads(ConsumeRecords(sidecar, 1)) == std::vector<std::string>{"2"});
  CHECK(
      private_tables::ListDeadLetters(db, {DeadLetterField::kReason, DeadLetterField::kAttempts}) ==
      Rows{{"RETRY_EXHAUSTED", "3"}});
}

TEST_CASE_METHOD(
    MockBrokerFixture,
    "the events of a topic that does not acknowledge are parked, and cost no attempt") {
  service.extra_yaml += "outbox: {retry: {max_attempts: 1}}";
  const Sidecar sidecar(service);
  cluster.FailProduceRequests(kNotEnoughReplicas, 1000);
  PublishNumberedEvents(db, service.topic, 1, 100, 5);
  sidecar.WaitForHealthText("does not acknowledge");
  CHECK(private_tables::CountRows(db, RowSet::kOutboxParked) == 100);

  cluster.ClearProduceErrors();
  PublishNumberedEvents(db, service.topic, 101, 200, 5);
  WaitUntilRelayed(db);
  CHECK(FindRecordViolations(ConsumeRecords(sidecar, 200), 1, 200, 5) == kNoViolations);
  CHECK(private_tables::CountRows(db, RowSet::kDeadLetters) == 0);
}

TEST_CASE_METHOD(MockBrokerFixture, "an erased event that librdkafka is retrying is not sent") {
  const Sidecar sidecar(service);
  cluster.FailProduceRequests(kNotEnoughReplicas, 1000);
  PublishNumberedEvents(db, service.topic, 1, 1, 2);
  sidecar.WaitForHealthText("does not acknowledge");

  Arguments arguments{"erase", "--key", "key-1"};
  if (service.binary != GetPreviousReleaseBinary()) arguments.emplace_back("--cancel-unfinished");
  REQUIRE(service.RunCommand(arguments).exit_code == 0);
  cluster.ClearProduceErrors();
  PublishNumberedEvents(db, service.topic, 2, 2, 2);
  CHECK(GetPayloads(ConsumeRecords(sidecar, 1)) == Payloads{"2"});
}

TEST_CASE("an application can prepare its transactions while the relay is idle") {
  const PrivatePostgres server({"max_prepared_transactions=2"});
  Database db(server.url());
  const Service service(db, "publish: {Counted: '${TOPIC}'}");
  const Sidecar sidecar(service);
  KafkaClient kafka;
  PublishNumberedEvents(db, service.topic, 1, 1);
  WaitUntilRelayed(db);

  db.Exec("BEGIN");
  PublishNumberedEvents(db, service.topic, 3, 3);
  db.Exec("PREPARE TRANSACTION 'late'");
  PublishNumberedEvents(db, service.topic, 2, 2);
  WaitUntilRelayed(db);
  db.Exec("COMMIT PREPARED 'late'");
  CHECK(FindRecordViolations(kafka.WaitForRecords(service.topic, 3), 1, 3) == kNoViolations);
}

}  // namespace
}  // namespace sidepost::test
