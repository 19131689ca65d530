// Row-level security on Sidepost's tables, with a sidecar whose role does not own them.

#include <fmt/core.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <string>

#include "support/kafka_client.h"
#include "support/numbered_events.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

struct RowSecurityFixture {
  RowSecurityFixture() {
    service.RunMigrate();
    const DatabaseUrl role = db.CreateRole();
    db.Exec(fmt::format(
        "GRANT USAGE ON SCHEMA sidepost TO {0}; GRANT ALL ON ALL TABLES IN SCHEMA sidepost TO {0};"
        "GRANT ALL ON ALL SEQUENCES IN SCHEMA sidepost TO {0}",
        role.user));
    service.database_url = role.ToString();
    service.postgres = "migrate: false";
  }

  Database db;
  Service service{db, kSelfConsumingTopology};
  KafkaClient kafka;
};

TEST_CASE_METHOD(RowSecurityFixture,
                 "events that row-level security hides wait, with the cause named") {
  const std::string table = GENERATE("outbox", "outbox_log", "inbox");
  CAPTURE(table);
  const Sidecar sidecar(service);
  Subscriber subscriber(sidecar.grpc(), "h");
  private_tables::AlterTable(db, table, "ENABLE ROW LEVEL SECURITY");
  PublishNumberedEvents(db, service.topic, 1, 3);
  sidecar.WaitForHealthText("row-level security");
  const ProcessResult search = service.RunCommand({"search", "--key", "key-0"});
  CHECK(search.exit_code != 0);
  CHECK(search.stderr_text.contains("row-level security"));

  private_tables::AlterTable(db, table, "DISABLE ROW LEVEL SECURITY");
  CHECK(GetPayloads(subscriber.ReceiveAndAck(3)) == Payloads{"1", "2", "3"});
}

TEST_CASE_METHOD(RowSecurityFixture, "events flow only while a policy shows every row") {
  private_tables::AlterTable(db, "outbox", "ENABLE ROW LEVEL SECURITY");
  db.Exec("CREATE POLICY p ON sidepost.outbox USING (true)");
  const Sidecar sidecar(service);
  PublishNumberedEvents(db, service.topic, 1, 3);
  kafka.WaitForRecords(service.topic, 3);

  db.Exec("BEGIN; ALTER POLICY p ON sidepost.outbox USING (payload <> '5')");
  PublishNumberedEvents(db, service.topic, 4, 6);
  WaitUntil("a read waits for the policy change", [&] {
    return db.QueryBool(
        "SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'sidepost.outbox'::regclass "
        "AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) "
        "AND NOT granted)");
  });
  db.Exec("COMMIT");
  sidecar.WaitForHealthText("row-level security");
  CHECK(kafka.CountRecords(service.topic) == 3);

  db.Exec("ALTER POLICY p ON sidepost.outbox USING (true)");
  WaitUntilRelayed(db);
  CHECK(FindRecordViolations(kafka.ReadAllRecords(service.topic), 1, 6) == kNoViolations);
}

}  // namespace
}  // namespace sidepost::test
