// The log's order when a session changes triggers, or the sequence is reset.

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <optional>
#include <string>
#include <vector>

#include "support/kafka_client.h"
#include "support/numbered_events.h"
#include "support/private_tables.h"
#include "support/servers.h"
#include "support/sidecar.h"

namespace sidepost::test {
namespace {

constexpr auto kSetImmediate = "SET CONSTRAINTS ALL IMMEDIATE;";

std::string BuildPublishSql(const std::string& payload) {
  return "SELECT sidepost.publish('Placed', '" + payload + "', key => 'k');";
}

struct CommitOrderFixture {
  Payloads ListLoggedPayloads() {
    Payloads payloads;
    for (const std::string& id : private_tables::ListLoggedEventIds(db)) {
      payloads.push_back(db.QueryText("SELECT payload FROM sidepost.outbox WHERE id = $1", {id}));
    }
    return payloads;
  }

  Database db;
  Service service{db, "publish: {Placed: '${TOPIC}'}"};
};

TEST_CASE_METHOD(CommitOrderFixture, "events keep commit order whatever SET CONSTRAINTS is run") {
  const DatabaseUrl role = db.CreateRole();
  REQUIRE(service.RunCommand({"migrate", "--grant", role.user}).exit_code == 0);
  db.Exec("CREATE TABLE orders AS SELECT 0 AS n; GRANT ALL ON orders TO PUBLIC");
  Session application(role.ToString());
  const std::string first = BuildPublishSql("1");
  const std::string second = BuildPublishSql("2");
  const std::string both =
      "INSERT INTO sidepost.outbox (type, payload) VALUES ('Placed', '1'), ('Placed', '2');";
  const std::vector<std::vector<std::string>> transactions{
      {kSetImmediate, first, second},
      {kSetImmediate, both},
      {first, second, kSetImmediate},
      {first, kSetImmediate, second, kSetImmediate, kSetImmediate},
      {first + kSetImmediate + "SET CONSTRAINTS ALL DEFERRED;" + second},
      {first, "SET CONSTRAINTS sidepost.log_row IMMEDIATE", second},
      {both, "DO $$ BEGIN SET CONSTRAINTS ALL IMMEDIATE; END $$"},
      {first, "SAVEPOINT s", kSetImmediate, BuildPublishSql("undone"), "ROLLBACK TO s", second},
      {both, kSetImmediate, "RESET ALL", kSetImmediate}};
  Payloads expected;
  for (const auto& statements : transactions) {
    for (const std::string commit : {"COMMIT", "/* tagged */ COMMIT"}) {
      CAPTURE(statements, commit);
      application.Exec("BEGIN");
      for (const std::string& statement : statements) application.Exec(statement);
      db.Exec("UPDATE orders SET n = n + 1;" + BuildPublishSql("earlier"));
      application.Exec("UPDATE orders SET n = n + 1");
      application.Exec(commit);
      expected.insert(expected.end(), {"earlier", "1", "2"});
      REQUIRE(ListLoggedPayloads() == expected);
    }
  }
}

TEST_CASE_METHOD(CommitOrderFixture,
                 "SET CONSTRAINTS keeps a delay, and causes no serialization failure") {
  service.RunMigrate();
  Session other = db.Connect();
  for (Session* session : {static_cast<Session*>(&db), &other}) {
    session->Exec("BEGIN ISOLATION LEVEL SERIALIZABLE");
    session->Exec("SELECT sidepost.publish('Placed', 'x', deliver_at => now() + interval '1h');" +
                  BuildPublishSql("y") + kSetImmediate);
  }
  db.Exec("COMMIT");
  other.Exec("COMMIT");
  CHECK(private_tables::CountRows(db, RowSet::kOutboxDelayed) == 2);
  CHECK(ListLoggedPayloads() == Payloads{"y", "y"});
}

TEST_CASE_METHOD(CommitOrderFixture, "unsent events stay ahead of those after a sequence reset") {
  const bool has_sent_events = GENERATE(true, false);
  const bool is_paused = GENERATE(true, false);  // Otherwise no sidecar runs during the reset.
  CAPTURE(has_sent_events, is_paused);
  std::optional<Sidecar> sidecar(service);
  // Retention has freed the lowest positions.
  if (has_sent_events) {
    db.Exec("SELECT sidepost.publish('Placed', 'old', topic => $1) FROM generate_series(1, 30)",
            {service.topic + ".old"});
  } else {
    db.Exec("SELECT setval('sidepost.outbox_positions', 30)");
  }
  WaitUntilRelayed(db);
  private_tables::DeleteOutboxEvents(db, "old");
  if (is_paused) {
    REQUIRE(service.RunCommand({"pause", "--outbox"}).exit_code == 0);
  } else {
    REQUIRE(sidecar->Stop() == 0);
  }

  PublishNumberedEvents(db, service.topic, 1, 10);
  db.Exec("BEGIN");
  private_tables::ResetOutboxPositions(db, private_tables::SequenceReset::kKeepLog);
  PublishNumberedEvents(db, service.topic, 11, 20);
  db.Exec("COMMIT");
  if (!is_paused) sidecar.emplace(service);
  sidecar->WaitForLog("has been moved ahead");
  PublishNumberedEvents(db, service.topic, 21, 30);
  if (is_paused) REQUIRE(service.RunCommand({"resume", "--outbox"}).exit_code == 0);
  WaitUntilRelayed(db);
  const auto records = KafkaClient().ReadAllRecords(service.topic);
  CHECK(records.size() == 30);
  CHECK(FindRecordViolations(records, 1, 30) == kNoViolations);
}

TEST_CASE("a logical-replication subscriber copies and applies events, and logs each once") {
  const PrivatePostgres server({"wal_level=logical"});
  Database source(server.url());
  Database target(server.url());
  Service(source, "publish: {Placed: t}").RunMigrate();
  Service(target).RunMigrate();
  source.Exec(BuildPublishSql("copied"));
  source.Exec("CREATE PUBLICATION events FOR TABLE sidepost.outbox, sidepost.outbox_log");
  // On one server, CREATE SUBSCRIPTION would wait for itself to create the slot.
  source.Exec("SELECT pg_create_logical_replication_slot('events', 'pgoutput')");
  target.Exec("CREATE SUBSCRIPTION events CONNECTION '" + source.url() +
              "' PUBLICATION events WITH (create_slot = false)");
  WaitUntil("the initial copy is done", [&] {
    return target.QueryBool("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel");
  });
  source.Exec(kSetImmediate + BuildPublishSql("applied"));
  private_tables::WaitForRowCount(target, RowSet::kOutbox, 2);
  CHECK(private_tables::ListLoggedEventIds(target) == private_tables::ListLoggedEventIds(source));
  target.Exec("DROP SUBSCRIPTION events");
}

}  // namespace
}  // namespace sidepost::test
