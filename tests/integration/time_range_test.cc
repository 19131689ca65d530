// Times outside the years 1 to 9999. publish_test.cc has the cases that SQL refuses.

#include <catch2/catch_test_macros.hpp>
#include <string>

#include "support/kafka_client.h"
#include "support/operator_fixture.h"
#include "support/publish_client.h"

namespace sidepost::test {
namespace {

TEST_CASE("an event that the previous release stored with an invalid time is sent or replayed") {
  Database db;
  const Service service(db, "publish: {Placed: '${TOPIC}'}");
  Service previous = service;
  previous.binary = GetPreviousReleaseBinary();
  previous.RunMigrate();
  const auto publish = [&](const std::string& payload) {
    db.Exec(
        "SELECT sidepost.publish('Placed', $1::text, key => $1::text, "
        "occurred_at => to_timestamp(1799000000000))",
        {payload});
  };
  publish("dead");
  db.Exec("SELECT sidepost.publish('Placed', 'previous', key => 'previous')");
  private_tables::ParkAllLogEntries(db, "refused");
  for (const std::string key : {"dead", "previous"}) {
    REQUIRE(previous.RunCommand({"reject", "--key", key}).exit_code == 0);
  }
  private_tables::DeleteOutboxEvents(db, "dead");
  private_tables::DeleteOutboxEvents(db, "previous");
  publish("unsent");
  service.RunMigrate();
  REQUIRE(service.RunCommand({"replay", "--key", "dead"}).exit_code == 0);
  REQUIRE(previous.RunCommand({"replay", "--key", "previous"}).exit_code == 0);
  // The previous release's replay fires the log trigger early, and must still log its event once.
  CHECK(private_tables::CountRows(db, RowSet::kOutboxLog) == 3);

  const Sidecar sidecar(service);
  for (const Record& record : KafkaClient().WaitForRecords(service.topic, 3)) {
    CHECK(db.QueryBool("SELECT $1::timestamptz BETWEEN now() - interval '1 hour' AND now()",
                       {record.GetHeader("occurred-at")}));
  }
}

TEST_CASE("Publish refuses an invalid time, and a header with one is ignored") {
  OperatorFixture app;
  v1::PublishRequest request;
  v1::PublishResponse response;
  google::protobuf::Timestamp& time = *AddEvent(request, "").mutable_occurred_at();
  time.set_seconds(1'799'000'000'000);
  CHECK(CallPublish(app.sidecar, request, response).error_code() == grpc::INVALID_ARGUMENT);
  time.set_seconds(0);
  time.set_nanos(2'000'000'000);
  CHECK(CallPublish(app.sidecar, request, response).error_code() == grpc::INVALID_ARGUMENT);

  app.PublishEvent("creates the topic", "");
  app.WaitForRowCount(RowSet::kInbox, 1);
  Record record = BuildEventRecord(app.service.topic, "Placed", "k", "");
  record.headers.push_back({"occurred-at", "0000-01-01T00:00:00Z"});
  record.timestamp_ms = 1'000'000'000'000;
  KafkaClient().ProduceRecords({record});
  app.WaitForRowCount(RowSet::kInbox, 2);
  const auto found = RunJsonCommand<v1::SearchResponse>(app.service, {"search", "--key", "k"});
  REQUIRE(found.entries_size() == 1);
  CHECK(found.entries(0).occurred_at().seconds() == 1'000'000'000);
}

}  // namespace
}  // namespace sidepost::test
