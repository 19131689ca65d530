// Binary keys, from publishing to erasure.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <string>

#include "support/kafka_client.h"
#include "support/numbered_events.h"
#include "support/operator_fixture.h"
#include "support/publish_client.h"

namespace sidepost::test {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr auto kPublishBinaryKey =
    R"(SELECT sidepost.publish('Placed', '1', key => '\x00ff'::bytea))";

std::string GetBinaryKey() { return {"\0\xff", 2}; }

grpc::Status PublishBinaryKeyByGrpc(const Sidecar& sidecar) {
  v1::PublishRequest request;
  v1::Event& event = AddEvent(request, "3");
  event.clear_key();
  event.set_binary_key(GetBinaryKey());
  v1::PublishResponse response;
  return CallPublish(sidecar, request, response);
}

TEST_CASE("a binary key is sent unchanged, and search and erase find it") {
  OperatorFixture app("", "topics: {'${TOPIC}': {format: cloudevents}}");
  app.db.Exec(kPublishBinaryKey);
  app.db.Exec(
      R"(INSERT INTO sidepost.outbox (type, payload, key_bytes) VALUES ('Placed', '2', '\x00ff'))");
  REQUIRE(PublishBinaryKeyByGrpc(app.sidecar).ok());
  app.db.Exec("SELECT sidepost.publish('Placed', NULL, key => $1::bytea, tombstone => true)",
              {"\\x00ff"});
  Subscriber subscriber(app.sidecar.grpc(), "h");
  const auto deliveries = subscriber.ReceiveAndAck(4);
  CHECK(GetPayloads(deliveries) == Payloads{"1", "2", "3", "NULL"});
  for (const Record& record : KafkaClient().ReadAllRecords(app.service.topic)) {
    CHECK(record.key == GetBinaryKey());
    CHECK(!record.GetHeader("ce_partitionkey"));
  }
  CHECK_THAT(
      app.db.ExecExpectingError("INSERT INTO sidepost.outbox (type, payload, key, key_bytes) "
                                "VALUES ('Placed', '', 'k', 'k')"),
      ContainsSubstring("not both"));

  const auto search = [&](const std::string& key) {
    return RunJsonCommand<v1::SearchResponse>(app.service, {"search", "--key", key});
  };
  const v1::SearchResponse found = search("hex:00ff");
  CHECK(found.entries_size() == 8);
  for (const v1::Entry& entry : found.entries()) CHECK(entry.key() == "hex:00ff");
  app.WaitForRowCount(RowSet::kQueue, 0);
  WaitUntilRelayed(app.db);
  CHECK(app.RunChangeCommand({"erase", "--key", "hex:00ff", "--cancel-unfinished"}) == 8);
  CHECK(app.db.QueryInt("SELECT count(key_bytes) FROM sidepost.outbox") == 0);

  // Equal bytes are one key, whichever column holds them.
  app.db.Exec("SELECT sidepost.publish('Placed', '', key => 'k'::bytea)");
  app.PublishEvent("k", "");
  subscriber.ReceiveAndAck(2);
  CHECK(search("k").entries_size() == 4);
}

TEST_CASE("a binary key survives parking, a dead letter and its replay") {
  Database db;
  const Service service(db, "publish: {Placed: '${TOPIC}'}");
  service.RunMigrate();
  db.Exec(kPublishBinaryKey);
  private_tables::ParkAllLogEntries(db, "refused");
  REQUIRE(service.RunCommand({"reject", "--key", "hex:00ff"}).exit_code == 0);
  REQUIRE(private_tables::CountRows(db, RowSet::kDeadLetters) == 1);
  private_tables::DeleteOutboxEvents(db, "1");
  REQUIRE(service.RunCommand({"replay", "--key", "hex:00ff"}).exit_code == 0);
  CHECK(private_tables::CountRows(db, RowSet::kOutboxLog) == 1);

  const Sidecar sidecar(service);
  CHECK(KafkaClient().WaitForRecords(service.topic, 1).at(0).key == GetBinaryKey());
  WaitUntilRelayed(db);
  REQUIRE(service.RunCommand({"erase", "--key", "hex:00ff", "--cancel-unfinished"}).exit_code == 0);
  CHECK(!private_tables::DumpMessageTables(db).contains("x00ff"));
}

TEST_CASE("a binary key is refused until the schema is finalized") {
  Database db;
  db.Exec("ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC");
  const DatabaseUrl role = db.CreateRole();
  const Service service(db, "publish: {Placed: '${TOPIC}'}");
  Service previous = service;
  previous.binary = GetPreviousReleaseBinary();
  REQUIRE(previous.RunCommand({"migrate", "--grant", role.user}).exit_code == 0);
  const Sidecar sidecar(service);
  Session application(role.ToString());
  CHECK_THAT(application.ExecExpectingError(kPublishBinaryKey),
             ContainsSubstring("55000") && ContainsSubstring("migrate --finalize"));
  const grpc::Status status = PublishBinaryKeyByGrpc(sidecar);
  CHECK(status.error_code() == grpc::FAILED_PRECONDITION);
  CHECK_THAT(status.error_message(), ContainsSubstring("migrate --finalize"));

  REQUIRE(service.RunCommand({"migrate", "--finalize"}).exit_code == 0);
  application.Exec(kPublishBinaryKey);
  CHECK(KafkaClient().WaitForRecords(service.topic, 1).at(0).key == GetBinaryKey());
}

}  // namespace
}  // namespace sidepost::test
