// Records that have a known id with another key, payload or type.

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/kafka_client.h"
#include "support/operator_fixture.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

// A service with the handler `h`, whose topic has one partition.
struct ReusedIdFixture {
  explicit ReusedIdFixture(const std::string& extra_yaml = "")
      : service(db, "handlers: {h: {topics: ['${TOPIC}']}}\n" + extra_yaml) {
    kafka.CreateTopic(service.topic, 1);
  }

  // An empty `type` omits the header.
  Record BuildReusedIdRecord(const std::string& type, Bytes key, Bytes payload) const {
    Record record = BuildEventRecord(service.topic, type, std::move(key), std::move(payload), "7");
    std::erase(record.headers, RecordHeader{"event-type", ""});
    return record;
  }

  void ProduceAndWaitUntilStored(const std::vector<Record>& records) {
    kafka.ProduceRecords(records);
    const int64_t end_offset = kafka.CountRecords(service.topic);
    WaitUntil("the records are stored", [&] {
      return kafka.GetCommittedOffsets(service.group, service.topic).at(0) == end_offset;
    });
  }

  uint32_t RunChangeCommand(const Arguments& arguments) const {
    return RunJsonCommand<v1::ChangeResponse>(service, arguments).affected();
  }

  Rows ListDeadLetterKeys() {
    return private_tables::ListDeadLetters(db, {DeadLetterField::kReason, DeadLetterField::kKey});
  }

  Database db;
  Service service;
  KafkaClient kafka;
};

TEST_CASE("each record that reuses an id is one ID_CONFLICT dead letter, and can be replayed") {
  const bool is_one_batch = GENERATE(false, true);
  CAPTURE(is_one_batch);
  ReusedIdFixture app;
  const Record first = app.BuildReusedIdRecord("T", "k", "first");
  const std::vector<Record> conflicts{app.BuildReusedIdRecord("T", "k", "other payload"),
                                      app.BuildReusedIdRecord("T", "other-key", "first"),
                                      app.BuildReusedIdRecord("OtherType", "k", "first"),
                                      app.BuildReusedIdRecord("T", "k", std::nullopt),
                                      app.BuildReusedIdRecord("T", "k", "")};
  std::vector<Record> later_records = conflicts;
  later_records.insert(later_records.end(),
                       {first, app.BuildReusedIdRecord("", "k", "first"), conflicts[0]});
  app.kafka.ProduceRecords({first});
  if (is_one_batch) app.kafka.ProduceRecords(later_records);
  const Sidecar sidecar(app.service);
  Subscriber stream(sidecar.grpc(), "h");
  CHECK(GetPayloads(stream.ReceiveAndAck(1)) == Payloads{"first"});
  if (!is_one_batch) app.ProduceAndWaitUntilStored(later_records);
  app.ProduceAndWaitUntilStored(conflicts);

  const std::string reason = "ID_CONFLICT";
  REQUIRE(app.ListDeadLetterKeys().size() == 5);
  CHECK(sidecar.GetMetric("sidepost_dead_letters_total", {R"(reason="ID_CONFLICT")"}) == 5);
  CHECK(sidecar.GetMetric("sidepost_duplicate_total") == 8);
  private_tables::WaitForRowCount(app.db, RowSet::kQueue, 0);

  const auto shown = RunJsonCommand<v1::ShowResponse>(app.service, {"show", "7"});
  REQUIRE(shown.entries_size() == 6);
  CHECK(shown.entries(0).state() == "finished");
  CHECK(shown.entries(1).state() == "dead");
  CHECK(shown.entries(1).payload() == "other payload");
  REQUIRE(shown.entries(1).handlings_size() == 1);
  CHECK(shown.entries(1).handlings(0).reason() == reason);
  CHECK(RunJsonCommand<v1::SearchResponse>(app.service, {"search", "--id", "7"}).tree_size() == 6);

  private_tables::DeleteInboxRows(app.db, {"other payload", ""});  // As retention does.
  CHECK(RunJsonCommand<v1::SearchResponse>(app.service, {"search", "--key", "k"}).entries_size() ==
        5);
  CHECK(app.RunChangeCommand({"replay", "--key", "other-key"}) == 1);
  CHECK(stream.ReceiveAndAck(1).front().key == "other-key");
  CHECK(app.RunChangeCommand({"replay", "--reason", reason}) == 4);
  const std::vector<Delivery> replayed = stream.ReceiveAndAck(4);
  CHECK(GetPayloads(replayed) == Payloads{"other payload", "first", "NULL", ""});
  CHECK(replayed[1].type == "OtherType");
  CHECK(replayed[1].id == "7");

  app.ProduceAndWaitUntilStored(conflicts);
  CHECK(app.ListDeadLetterKeys().size() == 5);
}

TEST_CASE("an erased id never conflicts, and an erased conflicting record stays erased") {
  ReusedIdFixture app;
  const Sidecar sidecar(app.service);
  Subscriber stream(sidecar.grpc(), "h");
  const std::vector<Record> records{app.BuildReusedIdRecord("T", "ada", "first"),
                                    app.BuildReusedIdRecord("T", "bob", "second"),
                                    app.BuildReusedIdRecord("T", "eve", "third")};
  app.ProduceAndWaitUntilStored(records);
  stream.ReceiveAndAck(1);

  CHECK(app.RunChangeCommand({"erase", "--key", "bob"}) == 2);
  app.ProduceAndWaitUntilStored(records);
  CHECK(app.RunChangeCommand({"erase", "--key", "ada"}) == 1);
  app.ProduceAndWaitUntilStored({records[0], app.BuildReusedIdRecord("T", "ada", "fourth")});

  CHECK(app.ListDeadLetterKeys() == Rows{{"ID_CONFLICT", "NULL"}, {"ID_CONFLICT", "eve"}});
  CHECK(private_tables::CountRows(app.db, RowSet::kInbox) == 3);
  CHECK(app.RunChangeCommand({"replay"}) == 1);
  CHECK(stream.ReceiveDelivery().payload == "third");
}

TEST_CASE("with id_conflict_policy drop, a record that reuses an id is a duplicate") {
  ReusedIdFixture app("topics: {'${TOPIC}': {id_conflict_policy: drop}}");
  const Sidecar sidecar(app.service);
  app.ProduceAndWaitUntilStored(
      {app.BuildReusedIdRecord("T", "k", "first"), app.BuildReusedIdRecord("T", "k", "second")});
  CHECK(private_tables::ListInboxPayloads(app.db) == Payloads{"first"});
  CHECK(app.ListDeadLetterKeys().empty());
  CHECK(sidecar.GetMetric("sidepost_duplicate_total") == 1);
}

TEST_CASE("the previous release replays a conflicting record, and skips a discarded one") {
  ReusedIdFixture app;
  Service previous = app.service;
  previous.binary = GetPreviousReleaseBinary();
  previous.RunMigrate();
  const Sidecar sidecar(app.service);
  Subscriber stream(sidecar.grpc(), "h");
  app.ProduceAndWaitUntilStored({app.BuildReusedIdRecord("T", "a", "first"),
                                 app.BuildReusedIdRecord("T", "b", "discarded"),
                                 app.BuildReusedIdRecord("T", "c", "replayed")});
  stream.ReceiveAndAck(1);

  CHECK(app.RunChangeCommand({"dead-letters", "discard", "--key", "b"}) == 1);
  CHECK(RunJsonCommand<v1::ChangeResponse>(previous, {"replay"}).affected() == 1);
  CHECK(stream.ReceiveDelivery().payload == "replayed");
}

}  // namespace
}  // namespace sidepost::test
