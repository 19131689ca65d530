// The relay: sending committed outbox rows to Kafka.

#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/kafka_client.h"
#include "support/numbered_events.h"
#include "support/private_tables.h"
#include "support/sidecar.h"

namespace sidepost::test {
namespace {

using Catch::Matchers::ContainsSubstring;

struct RelayFixture {
  static void PublishPayload(Session& session, const std::string& payload,
                             const std::string& extra_arguments = "") {
    session.Exec("SELECT sidepost.publish('Placed', $1, key => 'k'" + extra_arguments + ")",
                 {payload});
  }
  Payloads WaitForPayloads(size_t record_count) {
    return GetPayloads(kafka.WaitForRecords(service.topic, record_count));
  }
  int64_t CountParkedRows() { return private_tables::CountRows(db, RowSet::kOutboxParked); }

  Database db;
  Service service{db, "publish: {Placed: '${TOPIC}'}"};
  KafkaClient kafka;
};

TEST_CASE_METHOD(RelayFixture, "a record has the documented key, value and headers") {
  service.extra_yaml += "\ntopics: {'${TOPIC}': {partitions: 1}}";
  const Sidecar sidecar(service);
  db.Exec("BEGIN; SELECT sidepost.publish('Placed', 'rolled back'); ROLLBACK");
  db.Exec(R"(
    SELECT sidepost.publish('Placed', '\x00ff'::bytea, id => '354afe16-939a-4ea8-8e17-8bb0840b6886');
    SELECT sidepost.publish('Placed', '', key => 'order-7', version => 2, correlation_id => 'c',
                            causation_id => 'cause', target_consumer => 'billing',
                            headers => '{"tenant": "a", "empty": "", "none": null}');
    SELECT sidepost.publish('Placed', NULL, key => '', tombstone => true))");

  const auto records = kafka.WaitForRecords(service.topic, 3);
  REQUIRE(records.size() == 3);
  CHECK(kafka.CountPartitions(service.topic) == 1);
  CHECK(records[0].key == "354afe16939a4ea88e178bb0840b6886");
  CHECK(records[0].payload == std::string("\0\xff", 2));
  CHECK(records[0].GetHeader("event-type") == "Placed");
  CHECK(records[0].GetHeader("partition-key") == std::nullopt);
  CHECK(records[1].key == "order-7");
  CHECK(records[1].payload == "");
  for (const RecordHeader& header : std::vector<RecordHeader>{{"event-version", "2"},
                                                              {"correlation-id", "c"},
                                                              {"causation-id", "cause"},
                                                              {"partition-key", "order-7"},
                                                              {"target-consumer", "billing"},
                                                              {"tenant", "a"},
                                                              {"empty", ""},
                                                              {"none", std::nullopt}}) {
    INFO(header.name);
    CHECK(std::ranges::count(records[1].headers, header) == 1);
  }
  CHECK(records[2].key == "");
  CHECK(records[2].payload == std::nullopt);
  CHECK(TryWaitUntil([&] { return sidecar.GetMetric("sidepost_published_total") == 3; }));
}

TEST_CASE_METHOD(RelayFixture,
                 "each partitioner assigns keys to the same partitions as other Kafka clients") {
  service.extra_yaml =
      "topics: {'${TOPIC}.murmur2': {partitions: 10}, "
      "'${TOPIC}.crc32': {partitions: 10, partitioner: crc32}, "
      "'${TOPIC}.fnv1a': {partitions: 10, partitioner: fnv1a}}";
  const Sidecar sidecar(service);
  const std::vector<std::string> keys{"354afe16-939a-4ea8-8e17-8bb0840b6886",
                                      "",
                                      "a",
                                      "ab",
                                      "abc",
                                      "order-7",
                                      "zamówienie",
                                      "12345678"};
  // The first row is from Kafka's own Utils.murmur2.
  const std::map<std::string, std::vector<int>> expected{{"murmur2", {4, 1, 4, 4, 7, 7, 8, 8}},
                                                         {"crc32", {9, 0, 7, 5, 8, 8, 2, 1}},
                                                         {"fnv1a", {5, 5, 6, 6, 1, 5, 2, 9}}};
  for (const auto& [partitioner, partitions] : expected) {
    const std::string topic = service.topic + "." + partitioner;
    for (size_t i = 0; i < keys.size(); ++i) {
      db.Exec("SELECT sidepost.publish('T', $1, key => $2::text, topic => $3)",
              {std::to_string(partitions[i]), keys[i], topic});
    }
    for (const Record& record : kafka.WaitForRecords(topic, keys.size())) {
      INFO(partitioner << " of " << record.key.value_or(""));
      CHECK(record.payload == std::to_string(record.partition));
    }
  }
}

TEST_CASE_METHOD(
    RelayFixture,
    "an open transaction blocks no other event, and its events are sent at its commit") {
  // A writer that runs its commit trigger early leaves a gap in the positions.
  const bool leaves_gap = GENERATE(false, true);
  std::optional<Sidecar> sidecar(service);
  Session late_session = db.Connect();
  Session aborted_session = db.Connect();
  for (Session* session : {&late_session, &aborted_session}) {
    session->Exec(leaves_gap ? "BEGIN; SET CONSTRAINTS ALL IMMEDIATE" : "BEGIN");
    PublishPayload(*session, session == &late_session ? "late" : "aborted");
  }
  PublishPayload(db, "first");
  CHECK(WaitForPayloads(1) == Payloads{"first"});
  REQUIRE(sidecar->Stop() == 0);
  sidecar.emplace(service);

  aborted_session.Exec("ROLLBACK");
  PublishPayload(db, "second");
  CHECK(WaitForPayloads(2) == Payloads{"first", "second"});
  late_session.Exec("COMMIT");
  PublishPayload(db, "last");
  CHECK(WaitForPayloads(4) == Payloads{"first", "second", "late", "last"});
  private_tables::WaitForRowCount(db, RowSet::kUnsettledPositionRanges, 1);
}

TEST_CASE_METHOD(RelayFixture, "events inserted before their updates follow the updates' order") {
  const Sidecar sidecar(service);
  db.Exec("CREATE TABLE orders AS SELECT 0 AS version");
  Session first = db.Connect();
  Session second = db.Connect();
  for (Session* session : {&second, &first}) {
    session->Exec("BEGIN");
    PublishPayload(*session, session == &first ? "first" : "second");
  }
  for (Session* session : {&first, &second}) {
    session->Exec("UPDATE orders SET version = version + 1; COMMIT");
  }
  CHECK(WaitForPayloads(2) == Payloads{"first", "second"});
}

TEST_CASE_METHOD(RelayFixture, "a delayed event does not block its key, and is sent when due") {
  const Sidecar sidecar(service);
  PublishPayload(db, "tomorrow", ", deliver_at => now() + interval '1 day'");
  PublishPayload(db, "soon", ", deliver_at => now() + interval '2 seconds'");
  PublishPayload(db, "overdue", ", deliver_at => now() - interval '1 day'");
  const auto records = kafka.WaitForRecords(service.topic, 2);
  REQUIRE(GetPayloads(records) == Payloads{"overdue", "soon"});
  CHECK(records[1].timestamp_ms >=
        db.QueryInt("SELECT floor(extract(epoch FROM deliver_at) * 1000) "
                    "FROM sidepost.outbox WHERE payload = 'soon'"));
  CHECK(private_tables::CountRows(db, RowSet::kOutboxDelayed) == 1);
}

TEST_CASE_METHOD(RelayFixture, "only the event that is too large is a dead letter") {
  // Over the topic's max.message.bytes, over outbox.max_message_bytes, and over the read limit.
  const int payload_bytes = GENERATE(20'000, 960'000, 3'000'000);
  kafka.CreateTopic(service.topic, 1, {{"max.message.bytes", "10000"}});
  const Sidecar sidecar(service);
  db.Exec(fmt::format(R"(
    INSERT INTO sidepost.outbox (type, key, payload_bytes)
    SELECT 'Placed', 'key-0', convert_to(n || ' ', 'UTF8') || (
      SELECT string_agg(sha256(int8send(n * 1000000 + i)), '')
      FROM generate_series(1, CASE n WHEN 40 THEN {} ELSE 1000 END / 32) i)
    FROM generate_series(1::bigint, 101) n)",
                      payload_bytes));
  WaitUntilRelayed(db);

  const auto records = kafka.ReadAllRecords(service.topic);
  CHECK(records.size() == 100);
  CHECK(FindRecordViolations(records, 1, 101, 1, {40}) == kNoViolations);
  const Rows dead_letters = private_tables::ListDeadLetters(
      db, {DeadLetterField::kReason, DeadLetterField::kOutboxPayloadSize});
  REQUIRE(dead_letters.size() == 1);
  CHECK(dead_letters[0][0] == "TRANSPORT_NON_RETRIABLE");
  CHECK(std::stoi(dead_letters[0][1]) > 10'000);
  CHECK(TryWaitUntil([&] { return sidecar.GetMetric("sidepost_dead_letters_total") == 1; }));
}

TEST_CASE_METHOD(RelayFixture, "large events in a backlog of small ones keep their order") {
  service.RunMigrate();
  db.Exec(
      "INSERT INTO sidepost.outbox (type, key, payload) SELECT 'Placed', 'key-0', "
      "n || repeat(' ', CASE WHEN n BETWEEN 4500 AND 4530 THEN 500000 ELSE 0 END) "
      "FROM generate_series(1, 9000) n");
  const Sidecar sidecar(service);
  WaitUntilRelayed(db);
  const auto records = kafka.ReadAllRecords(service.topic);
  REQUIRE(records.size() == 9000);
  CHECK(FindRecordViolations(records, 1, 9000) == kNoViolations);
  CHECK(records[4499].payload.value_or("").size() == 500'004);
}

TEST_CASE_METHOD(RelayFixture, "a backlog keeps its order after its table is rewritten") {
  service.RunMigrate();
  db.Exec(
      "INSERT INTO sidepost.outbox (type, key, payload, id) "
      "SELECT 'Placed', 'key-0', n, gen_random_uuid() FROM generate_series(1, 9000) n");

  REQUIRE(private_tables::CountRows(db, RowSet::kOutboxLogWithStaleCtid) == 0);
  private_tables::ClusterOutbox(db);
  REQUIRE(private_tables::CountRows(db, RowSet::kOutboxLogWithStaleCtid) > 8000);
  const Sidecar sidecar(service);
  WaitUntilRelayed(db);
  const auto records = kafka.ReadAllRecords(service.topic);
  CHECK(records.size() == 9000);
  CHECK(FindRecordViolations(records, 1, 9000) == kNoViolations);
}

TEST_CASE_METHOD(
    RelayFixture,
    "a missing topic blocks only its own events, which drain in order once it exists") {
  service.kafka = "create_topics: false";
  const std::string missing_topic = service.topic + ".missing";
  kafka.CreateTopic(service.topic);
  std::optional<Sidecar> sidecar(service);
  PublishNumberedEvents(db, missing_topic, 1, 15'000, 50);
  PublishPayload(db, "good");
  CHECK(WaitForPayloads(1) == Payloads{"good"});
  sidecar->WaitForHealthText(missing_topic);
  CHECK_THAT(sidecar->HttpGet("/health").body, ContainsSubstring("degraded"));
  const Stopwatch stop_timer;
  CHECK(sidecar->Stop() == 0);
  CHECK(stop_timer.GetElapsedTime() < 10s);  // Well below shutdown_timeout.
  CHECK(CountParkedRows() == 15'000);

  sidecar.emplace(service);
  kafka.CreateTopic(missing_topic);
  int last_number = 15'000;
  for (; CountParkedRows() > 0; last_number += 10)
    PublishNumberedEvents(db, missing_topic, last_number + 1, last_number + 10, 50);
  WaitUntilRelayed(db);
  CHECK(FindRecordViolations(kafka.ReadAllRecords(missing_topic), 1, last_number, 50) ==
        kNoViolations);
  CHECK(private_tables::CountRows(db, RowSet::kDeadLetters) == 0);
}

TEST_CASE_METHOD(RelayFixture, "the relay continues after its topic is deleted or recreated") {
  const bool is_recreated = GENERATE(true, false);
  kafka.CreateTopic(service.topic, 6);
  const Sidecar sidecar(service);
  PublishNumberedEvents(db, service.topic, 1, 100, 20);
  WaitUntilRelayed(db);
  kafka.DeleteTopic(service.topic);
  if (is_recreated) kafka.CreateTopic(service.topic, 2);

  PublishNumberedEvents(db, service.topic, 101, 200, 20);
  WaitUntilRelayed(db);
  CHECK(FindRecordViolations(kafka.WaitForRecords(service.topic, 100), 101, 200, 20) ==
        kNoViolations);
  CHECK(kafka.CountPartitions(service.topic) == (is_recreated ? 2 : 3));
  CHECK(private_tables::CountRows(db, RowSet::kDeadLetters) == 0);
}

TEST_CASE_METHOD(RelayFixture, "no event is skipped after the sequences are reset") {
  using enum private_tables::SequenceReset;
  const auto reset = GENERATE(kTruncateOutboxAndLog, kTruncateLog);
  const bool is_running = GENERATE(true, false);
  const int extra_count = GENERATE(3, 30);  // The new positions end below or above the cursor.
  CAPTURE(reset, is_running, extra_count);
  std::optional<Sidecar> sidecar(service);
  PublishNumberedEvents(db, service.topic, 1, 10);
  WaitUntilRelayed(db);

  if (!is_running) REQUIRE(sidecar->Stop() == 0);
  db.Exec("BEGIN");
  private_tables::ResetOutboxPositions(db, reset);
  PublishNumberedEvents(db, service.topic, 11, 10 + extra_count);
  db.Exec("COMMIT");
  if (!is_running) sidecar.emplace(service);
  const auto event_count = static_cast<size_t>(extra_count) + 10;
  CHECK(FindRecordViolations(kafka.WaitForRecords(service.topic, event_count), 1,
                             10 + extra_count) == kNoViolations);
}

TEST_CASE_METHOD(RelayFixture, "a reset sequence is moved past the entries that the log retains") {
  const Sidecar sidecar(service);
  PublishNumberedEvents(db, service.topic, 1, 10);
  WaitUntilRelayed(db);
  private_tables::ResetOutboxPositions(db, private_tables::SequenceReset::kKeepLog);
  sidecar.WaitForLog("has been moved ahead");
  PublishNumberedEvents(db, service.topic, 11, 20);
  WaitUntilRelayed(db);
  const auto records = kafka.ReadAllRecords(service.topic);
  CHECK(records.size() == 20);
  CHECK(FindRecordViolations(records, 1, 20) == kNoViolations);
}

TEST_CASE_METHOD(RelayFixture, "an event whose row was deleted unsent is logged and counted") {
  service.RunMigrate();
  const std::string id = db.QueryText("SELECT sidepost.publish('Placed', 'deleted', key => 'k')");
  db.Exec("DELETE FROM sidepost.outbox");
  PublishPayload(db, "kept");
  const Sidecar sidecar(service);
  CHECK(WaitForPayloads(1) == Payloads{"kept"});
  CHECK(sidecar.GetMetric("sidepost_missing_events_total") == 1);
  sidecar.WaitForLog(id);
}

TEST_CASE_METHOD(RelayFixture, "a paused outbox sends nothing until it is resumed") {
  const Sidecar sidecar(service);
  PublishPayload(db, "before");
  REQUIRE(WaitForPayloads(1) == Payloads{"before"});
  REQUIRE(service.RunCommand({"pause", "--outbox"}).exit_code == 0);
  PublishPayload(db, "during");
  CHECK(RemainsTrueFor([&] { return kafka.CountRecords(service.topic) == 1; }, 1s));
  REQUIRE(service.RunCommand({"resume", "--outbox"}).exit_code == 0);
  CHECK(WaitForPayloads(2) == Payloads{"before", "during"});
}

TEST_CASE_METHOD(RelayFixture, "a job's events are sent before its sidecar exits") {
  // The job's sidecar is the only replica, or the standby of a replica that was just killed.
  const bool is_standby = GENERATE(false, true);
  std::optional<Sidecar> lease_holder;
  if (is_standby) {
    lease_holder.emplace(service);
    lease_holder->WaitForLog("this replica sends the outbox");
  }
  Sidecar job_sidecar(service);
  if (is_standby) lease_holder->Kill();
  PublishNumberedEvents(db, service.topic, 1, 100, 10);
  CHECK(job_sidecar.Stop() == 0);
  CHECK(FindRecordViolations(kafka.ReadAllRecords(service.topic), 1, 100, 10) == kNoViolations);
}

TEST_CASE_METHOD(RelayFixture, "a graceful lease handover during a backlog sends each event once") {
  Sidecar first(service);
  first.WaitForLog("this replica sends the outbox");
  const Sidecar second(service);
  PublishNumberedEvents(db, service.topic, 1, 10'000, 100);
  CHECK(first.Stop() == 0);
  PublishNumberedEvents(db, service.topic, 10'001, 10'100, 100);
  WaitUntilRelayed(db);
  const auto records = kafka.ReadAllRecords(service.topic);
  CHECK(records.size() == 10'100);
  CHECK(FindRecordViolations(records, 1, 10'100, 100) == kNoViolations);
}

TEST_CASE_METHOD(RelayFixture,
                 "an idle relay holds the notify lock, and sends the next committed event") {
  const Sidecar sidecar(service);
  WaitUntil("the relay holds the notify lock", [&] {
    return db.QueryBool(
        "SELECT EXISTS (SELECT FROM pg_locks JOIN pg_stat_activity a USING (pid) "
        "WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND datname = current_database() "
        "AND application_name = 'sidepost relay')");
  });
  PublishPayload(db, "notified");
  CHECK(WaitForPayloads(1) == Payloads{"notified"});
}

}  // namespace
}  // namespace sidepost::test
