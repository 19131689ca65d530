// Intake: storing Kafka records in the inbox.

#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdint>
#include <ctime>
#include <string>
#include <utility>
#include <vector>

#include "support/kafka_client.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using namespace std::string_literals;

// A service whose topic exists, with one partition so that its records have an order.
struct IntakeFixture {
  explicit IntakeFixture(std::string extra_yaml = "handlers: {h: {topics: ['${TOPIC}']}}")
      : service(db, std::move(extra_yaml)) {
    kafka.CreateTopic(service.topic, 1,
                      {{"message.timestamp.after.max.ms", std::to_string(INT64_MAX)}});
  }

  // Each record gets a distinct event id.
  void ProducePayloads(const Payloads& payloads, const std::string& type = "T") {
    std::vector<Record> records;
    for (const auto& payload : payloads)
      records.push_back(BuildEventRecord(service.topic, type, "k", payload));
    kafka.ProduceRecords(records);
  }

  Record BuildRecord(Bytes payload, std::vector<RecordHeader> headers) const {
    return {.topic = service.topic,
            .key = "k",
            .payload = std::move(payload),
            .headers = std::move(headers)};
  }

  void WaitForCommittedOffset(int64_t offset) {
    WaitUntil("the group has committed the offset", [&] {
      return kafka.GetCommittedOffsets(service.group, service.topic).at(0) == offset;
    });
  }

  Payloads ListStoredPayloads() { return private_tables::ListInboxPayloads(db); }

  void WaitForInboxRows(int64_t row_count) {
    WaitUntil("the inbox has the messages",
              [&] { return private_tables::CountRows(db, RowSet::kInbox) >= row_count; });
  }

  Database db;
  Service service;
  KafkaClient kafka;
};

Payloads AckPayloads(Subscriber& subscriber, size_t delivery_count) {
  return GetPayloads(subscriber.ReceiveAndAck(delivery_count));
}

TEST_CASE("a repeated id is delivered once, within a batch and after it", "[intake]") {
  IntakeFixture fixture;
  const auto& topic = fixture.service.topic;
  const std::string event_id = "354afe16-939a-4ea8-8e17-8bb0840b6886";
  fixture.kafka.ProduceRecords({BuildEventRecord(topic, "T", "k", "A", event_id),
                                BuildEventRecord(topic, "T", "k", "A", event_id),
                                BuildEventRecord(topic, "T", "k", "B", "b")});
  const Sidecar sidecar(fixture.service);
  Subscriber handler(sidecar.grpc(), "h");
  CHECK(AckPayloads(handler, 2) == Payloads{"A", "B"});

  fixture.kafka.ProduceRecords(
      {BuildEventRecord(topic, "T", "k", "A", "354AFE16939A4EA88E178BB0840B6886")});
  fixture.WaitForCommittedOffset(4);
  CHECK(fixture.ListStoredPayloads() == Payloads{"A", "B"});
  CHECK(sidecar.GetMetric("sidepost_received_total") == 2);
  CHECK(sidecar.GetMetric("sidepost_duplicate_total") == 2);
  CHECK(sidecar.GetMetric("sidepost_consumer_lag") == 0);
}

TEST_CASE("the same id on two topics is two messages", "[intake]") {
  IntakeFixture fixture("handlers: {h: {topics: ['${TOPIC}', '${TOPIC}.other']}}");
  const std::string other_topic = fixture.service.topic + ".other";
  fixture.kafka.CreateTopic(other_topic, 1);
  fixture.kafka.ProduceRecords({BuildEventRecord(fixture.service.topic, "T", "k", "x", "1"),
                                BuildEventRecord(other_topic, "T", "k", "x", "1")});
  const Sidecar sidecar(fixture.service);
  const auto deliveries = Subscriber(sidecar.grpc(), "h").ReceiveAndAck(2);
  CHECK(deliveries[0].topic != deliveries[1].topic);
}

TEST_CASE("any bytes in a record reach the handler as they were sent", "[intake]") {
  IntakeFixture fixture;
  const std::string binary_value = "a\0\xff\\x00"s;
  const std::string oversized_value(100'000, '\xfe');
  std::vector<Record> records{
      fixture.BuildRecord(binary_value, {{"event-id", binary_value},
                                         {"event-type", binary_value},
                                         {"correlation-id", binary_value}}),
      fixture.BuildRecord(
          "x", {{"a", "1"}, {"a", "2"}, {"b", std::nullopt}, {"c", ""}, {"", binary_value}}),
      fixture.BuildRecord(std::nullopt, {}), fixture.BuildRecord("", {}),
      fixture.BuildRecord("x", {{"event-id", oversized_value},
                                {"event-type", oversized_value},
                                {"correlation-id", oversized_value},
                                {"traceparent", oversized_value},
                                {"baggage", oversized_value},
                                {"event-version", "99999999999"},
                                {"occurred-at", "0000-01-01T00:00:00+23:59"}})};
  records[0].key = binary_value;
  records[2].key = std::nullopt;
  records[3].key = "";
  records[3].timestamp_ms = INT64_MAX;
  records[4].key = oversized_value;
  fixture.kafka.ProduceRecords(records);

  const Sidecar sidecar(fixture.service);
  auto deliveries = Subscriber(sidecar.grpc(), "h").ReceiveAndAck(records.size());
  std::ranges::sort(deliveries, {}, &Delivery::offset);
  for (size_t i = 0; i < records.size(); ++i) {
    INFO("record " << i);
    CHECK((deliveries[i].key == records[i].key));
    CHECK((deliveries[i].payload == records[i].payload));
    CHECK((deliveries[i].headers == records[i].headers));
  }
  CHECK(deliveries[0].id == R"(a\x00\xff\x00)");
}

TEST_CASE("each handler receives its types, and other records are stored as skipped", "[intake]") {
  IntakeFixture fixture(R"(handlers:
  paid: {topics: ['${TOPIC}'], types: [Paid]}
  both: {topics: ['${TOPIC}'], types: [Paid, Placed]})");
  fixture.ProducePayloads({"placed"}, "Placed");
  fixture.ProducePayloads({"other 1", "other 2"}, "Other");
  fixture.ProducePayloads({"paid"}, "Paid");
  const Sidecar sidecar(fixture.service);
  Subscriber paid_stream(sidecar.grpc(), "paid");
  Subscriber both_stream(sidecar.grpc(), "both");
  CHECK(AckPayloads(paid_stream, 1) == Payloads{"paid"});
  CHECK(AckPayloads(both_stream, 2) == Payloads{"placed", "paid"});

  fixture.ProducePayloads({"other 3"}, "Other");
  fixture.WaitForCommittedOffset(5);
  CHECK(private_tables::ListSkippedTypes(fixture.db) == Payloads(3, "Other"));
  CHECK(sidecar.GetMetric("sidepost_skipped_total") == 3);
  const std::string log = sidecar.ReadLog();
  CHECK_THAT(log, ContainsSubstring("takes type Other"));
  CHECK(log.find("takes type Other") == log.rfind("takes type Other"));
}

TEST_CASE("a record whose target consumer is another service is not stored", "[intake]") {
  IntakeFixture fixture;
  fixture.kafka.ProduceRecords(
      {fixture.BuildRecord("this service", {{"target-consumer", "test"}}),
       fixture.BuildRecord("any service", {{"target-consumer", ""}}),
       fixture.BuildRecord("wrong case", {{"target-consumer", "Test"}}),
       fixture.BuildRecord("other service", {{"target-consumer", "payments"}})});
  const Sidecar sidecar(fixture.service);
  fixture.WaitForCommittedOffset(4);
  CHECK(fixture.ListStoredPayloads() == Payloads{"this service", "any service"});
  CHECK(sidecar.GetMetric("sidepost_passed_over_total") == 2);
}

TEST_CASE("a record without a type is dead-lettered only for handlers that list types",
          "[intake]") {
  IntakeFixture fixture(R"(handlers:
  typed: {topics: ['${TOPIC}'], types: [T]}
  any: {topics: ['${TOPIC}']})");
  fixture.kafka.ProduceRecords({fixture.BuildRecord("untyped", {})});
  fixture.ProducePayloads({"typed"});
  const Sidecar sidecar(fixture.service);
  Subscriber typed_stream(sidecar.grpc(), "typed");
  Subscriber any_stream(sidecar.grpc(), "any");
  CHECK(AckPayloads(typed_stream, 1) == Payloads{"typed"});
  CHECK(AckPayloads(any_stream, 2) == Payloads{"untyped", "typed"});
  CHECK(private_tables::ListDeadLetters(fixture.db,
                                        {DeadLetterField::kHandler, DeadLetterField::kReason}) ==
        Rows{{"typed", "TYPE_UNRESOLVED"}});
  CHECK(sidecar.GetMetric("sidepost_dead_letters_total", {R"(reason="TYPE_UNRESOLVED")"}) == 1);
}

TEST_CASE("a malformed envelope and a type mismatch are each dead-lettered once", "[intake]") {
  IntakeFixture fixture(R"(topics:
  ${TOPIC}: {format: cloudevents}
  ${TOPIC}.net: {format: ironalpine}
handlers: {h: {topics: ['${TOPIC}', '${TOPIC}.net'], types: [T]}})");
  const std::string ironalpine_topic = fixture.service.topic + ".net";
  fixture.kafka.CreateTopic(ironalpine_topic, 1);
  const Record mismatched_record =
      BuildEventRecord(ironalpine_topic, "Other, Assembly", "k", R"({"eventType": "T"})", "1");
  fixture.kafka.ProduceRecords(
      {fixture.BuildRecord("{", {{"content-type", "application/cloudevents+json"}}),
       fixture.BuildRecord(R"({"specversion":"1.0","id":"1","type":"T","data":7})", {}),
       mismatched_record, mismatched_record,
       BuildEventRecord(ironalpine_topic, "T, Assembly", "k", "7")});
  const Sidecar sidecar(fixture.service);
  Subscriber handler(sidecar.grpc(), "h");
  CHECK(AckPayloads(handler, 2) == Payloads{"7", "7"});
  Rows reasons = private_tables::ListDeadLetters(fixture.db, {DeadLetterField::kReason});
  std::ranges::sort(reasons);
  CHECK(reasons == Rows{{"DESERIALIZATION_ERROR"}, {"TYPE_MISMATCH"}});
}

TEST_CASE("an existing group's committed offsets take precedence over start_from", "[intake]") {
  IntakeFixture fixture;
  fixture.service.kafka = "start_from: latest";
  fixture.ProducePayloads({"handled before", "new 1", "new 2"});
  fixture.kafka.CommitOffsets(fixture.service.group, fixture.service.topic, {1});
  const Sidecar sidecar(fixture.service);
  fixture.WaitForCommittedOffset(3);
  CHECK(fixture.ListStoredPayloads() == Payloads{"new 1", "new 2"});

  // The state after a failover to a standby that has no row for this partition.
  private_tables::TruncateInboxAndOffsets(fixture.db);
  fixture.WaitForInboxRows(2);
  CHECK(fixture.ListStoredPayloads() == Payloads{"new 1", "new 2"});
}

TEST_CASE("start_from: latest skips only records produced before the service's first start",
          "[intake]") {
  IntakeFixture fixture("handlers: {h: {topics: ['${TOPIC}', '${TOPIC}.later']}}");
  fixture.service.kafka = "start_from: latest";
  fixture.ProducePayloads({"old"});
  {
    Sidecar sidecar(fixture.service);
    fixture.WaitForCommittedOffset(1);
    CHECK_THAT(sidecar.HttpGet("/health").body,
               ContainsSubstring(fixture.service.topic + ".later"));
    sidecar.Freeze();
    fixture.kafka.CreateTopic(fixture.service.topic + ".later", 1);
    fixture.kafka.ProduceRecords(
        {BuildEventRecord(fixture.service.topic + ".later", "T", "k", "first of a new topic")});
    sidecar.Unfreeze();
    fixture.WaitForInboxRows(1);
    CHECK(sidecar.Stop() == 0);
  }
  fixture.ProducePayloads({"while stopped"});
  const Sidecar sidecar(fixture.service);
  fixture.WaitForInboxRows(2);
  CHECK(fixture.ListStoredPayloads() == Payloads{"first of a new topic", "while stopped"});
}

TEST_CASE("the offset stored in Postgres takes precedence over the group's", "[intake]") {
  IntakeFixture fixture;
  fixture.ProducePayloads({"1", "2", "3"});
  const Sidecar sidecar(fixture.service);
  fixture.WaitForCommittedOffset(3);

  SECTION("commits that the database lost are fetched again") {
    fixture.db.Exec("BEGIN");
    private_tables::DeleteInboxRowsFromOffset(fixture.db, 1);
    private_tables::SetStoredOffsets(fixture.db, 1);
    fixture.db.Exec("COMMIT");
    fixture.ProducePayloads({"4"});
    fixture.WaitForInboxRows(4);
    CHECK(fixture.ListStoredPayloads() == Payloads{"1", "2", "3", "4"});
  }
  SECTION("records below a concurrent seek's offset are not stored") {
    auto seek_session = fixture.db.Connect();
    seek_session.Exec("BEGIN");
    private_tables::LockQueue(seek_session);
    fixture.ProducePayloads({"4", "5", "6"});
    private_tables::SetStoredOffsets(seek_session, 5);
    seek_session.Exec("COMMIT");
    fixture.WaitForCommittedOffset(6);
    CHECK(fixture.ListStoredPayloads() == Payloads{"1", "2", "3", "6"});
  }
  SECTION("an offset past the end resets to the earliest offset, and skips nothing") {
    private_tables::SetStoredOffsets(fixture.db, 1000);
    fixture.ProducePayloads({"4"});
    fixture.WaitForCommittedOffset(4);
    CHECK(fixture.ListStoredPayloads() == Payloads{"1", "2", "3", "4"});
    CHECK_THAT(sidecar.ReadLog(), ContainsSubstring("out of range"));
  }
}

TEST_CASE("a running replica queues for a handler and a topic that only the next release has",
          "[intake]") {
  IntakeFixture fixture("handlers: {h: {topics: ['${TOPIC}'], types: [T]}}");
  const std::string added_topic = fixture.service.topic + ".added";
  fixture.kafka.CreateTopic(added_topic, 1);
  const Sidecar old_replica(fixture.service);
  fixture.WaitForCommittedOffset(0);

  Service next_release = fixture.service;
  next_release.extra_yaml = R"(topics: {'${TOPIC}.added': {type_header: kind}}
handlers: {new: {topics: ['${TOPIC}', '${TOPIC}.added'], types: [New]}})";
  next_release.RunMigrate();
  fixture.ProducePayloads({"x"}, "New");
  fixture.kafka.ProduceRecords(
      {{.topic = added_topic, .payload = "x", .headers = {{"kind", "New"}}}});
  fixture.WaitForInboxRows(2);
  CHECK(private_tables::ListQueuedHandlers(fixture.db) == Payloads{"new", "new"});
}

TEST_CASE("a topic whose registered format is unknown is left to the group's other members",
          "[intake]") {
  IntakeFixture fixture("handlers: {h: {topics: ['${TOPIC}', '${TOPIC}.other']}}");
  const std::string other_topic = fixture.service.topic + ".other";
  fixture.kafka.CreateTopic(other_topic, 2);
  const auto produce_to_other_topic = [&](const std::string& payload) {
    for (int partition = 0; partition < 2; ++partition) {
      Record record = BuildEventRecord(other_topic, "T", "k", payload);
      record.partition = partition;
      fixture.kafka.ProduceRecords({record});
    }
  };
  const Sidecar sidecar(fixture.service);
  produce_to_other_topic("before");
  fixture.WaitForInboxRows(2);

  private_tables::SetTopicFormat(fixture.db, other_topic, "future_format");
  sidecar.WaitForHealthText("does not consume topic " + other_topic);
  const HttpResponse health = sidecar.HttpGet("/health");
  CHECK(health.status == 200);
  CHECK_THAT(health.body, ContainsSubstring(R"("intake.topics":{"status":"degraded")"));
  CHECK_THAT(health.body, ContainsSubstring("future_format"));
  produce_to_other_topic("unknown");
  fixture.ProducePayloads({"known"});
  fixture.WaitForInboxRows(3);

  {
    // A member of the same group that supports the topic: its own database has the default format.
    Database other_db;
    Service other_service = fixture.service;
    other_service.database_url = other_db.url();
    const Sidecar other_member(other_service);
    WaitUntil("the other member has stored both partitions", [&] {
      return std::ranges::count(private_tables::ListInboxPayloads(other_db), "unknown") == 2;
    });
  }
  CHECK(fixture.ListStoredPayloads() == Payloads{"before", "before", "known"});

  private_tables::SetTopicFormat(fixture.db, other_topic, "native");
  fixture.WaitForInboxRows(5);
  CHECK(fixture.ListStoredPayloads() ==
        Payloads{"before", "before", "known", "unknown", "unknown"});
  sidecar.WaitForHealthText(R"("intake.topics":{"status":"healthy")");
}

TEST_CASE("a recreated topic is read from its start, and no record is treated as a duplicate",
          "[intake]") {
  IntakeFixture fixture;
  Payloads expected;
  const int64_t timestamp_ms = std::time(nullptr) * 1000;
  const auto produce_without_ids = [&](const std::string& prefix, int record_count) {
    std::vector<Record> records;
    for (int i = 0; i < record_count; ++i) {
      expected.push_back(fmt::format("{} {}", prefix, i));
      records.push_back(fixture.BuildRecord(expected.back(), {}));
      records.back().partition = 0;
      records.back().timestamp_ms = timestamp_ms;  // So that only the topic differs.
    }
    fixture.kafka.ProduceRecords(records);
  };
  produce_without_ids("old", 3);
  Sidecar sidecar(fixture.service);
  fixture.WaitForCommittedOffset(3);

  // While the sidecar is frozen, the new topic grows past the stored offset of the old one.
  sidecar.Freeze();
  fixture.kafka.DeleteTopic(fixture.service.topic);
  fixture.kafka.CreateTopic(fixture.service.topic, 1);
  produce_without_ids("new", 5);
  sidecar.Unfreeze();
  fixture.WaitForCommittedOffset(5);
  CHECK(fixture.ListStoredPayloads() == expected);

  fixture.kafka.DeleteTopic(fixture.service.topic);
  sidecar.WaitForLog("cannot use topic");
  fixture.kafka.CreateTopic(fixture.service.topic, 3);
  produce_without_ids("third", 2);
  fixture.WaitForCommittedOffset(2);
  CHECK(fixture.ListStoredPayloads() == expected);
}

}  // namespace
}  // namespace sidepost::test
