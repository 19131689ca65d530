// `sidepost migrate`, and the checks that `run` makes of a schema.

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <string>

#include "support/database.h"
#include "support/private_tables.h"
#include "support/schema_dump.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

constexpr auto kRoundTripYaml = "publish: {Placed: ${TOPIC}}\nhandlers: {h: {topics: [${TOPIC}]}}";

void MigrateWithPreviousRelease(Service service, const Arguments& arguments = {"migrate"}) {
  service.binary = GetPreviousReleaseBinary();
  REQUIRE(service.RunCommand(arguments).exit_code == 0);
}

std::string PrintMigration(const Service& service, Arguments arguments = {}) {
  arguments.insert(arguments.begin(), {"migrate", "--print"});
  const ProcessResult result = service.RunCommand(arguments);
  REQUIRE(result.exit_code == 0);
  return result.stdout_text;
}

void CheckEventIsDelivered(Session& session, const Sidecar& sidecar, const std::string& payload) {
  session.Exec("SELECT sidepost.publish('Placed', $1::text)", {payload});
  Subscriber subscriber(sidecar.grpc(), "h");
  const Delivery delivery = subscriber.ReceiveDelivery();
  CHECK(delivery.payload == payload);
  CHECK(session.QueryBool("SELECT sidepost.ack($1)", {delivery.token}));
}

TEST_CASE("the printed migration creates a working schema under any name") {
  Database db;
  Service service(
      db, "publish: {\"sidepost.O'Placed\": ${TOPIC}}\nhandlers: {h: {topics: [${TOPIC}]}}");
  service.postgres = "migrate: false, schema: Order-Events";
  CHECK(service.RunCommand({"run"}).stderr_text.contains("run `sidepost migrate`"));

  db.Exec(service.RunCommand({"migrate", "--print"}).stdout_text);
  db.Exec(R"(SELECT "Order-Events".publish('sidepost.O''Placed', 'before any sidecar'))");
  db.Exec(service.RunCommand({"migrate", "--print", "--from", "1"}).stdout_text);

  const Sidecar sidecar(service);
  const Delivery delivery = Subscriber(sidecar.grpc(), "h").ReceiveDelivery();
  CHECK(delivery.type == "sidepost.O'Placed");
  CHECK(db.QueryBool(R"(SELECT to_regnamespace('sidepost') IS NULL)"));
}

TEST_CASE("migration 1 creates exactly the tables of release 0.1.0") {
  Database released;
  MigrateWithPreviousRelease(Service(released));
  // Views would be dumped, and functions that depend on a table change the dump's order.
  released.Exec(released.QueryText(
      "SELECT format('DROP VIEW %s CASCADE', string_agg('sidepost.' || viewname, ', '))"
      " FROM pg_views WHERE schemaname = 'sidepost'"));
  released.Exec(released.QueryText(
      "SELECT format('DROP FUNCTION %s', string_agg(oid::regprocedure::text, ', ')) FROM pg_proc"
      " WHERE pronamespace = 'sidepost'::regnamespace AND prorettype <> 'trigger'::regtype"
      " AND proname NOT IN ('key_hash', 'random_token')"));
  Database current;
  current.Exec("CREATE SCHEMA sidepost;" +
               ReadFile(GetSourcePath("daemon/migration/versions/001_tables.sql")));

  const std::string tables = DumpSchema(current, {"--table", "sidepost.*"});
  CHECK(tables.contains("CREATE CONSTRAINT TRIGGER log_row"));
  CHECK(tables == DumpSchema(released, {"--table", "sidepost.*"}));
}

TEST_CASE("a finalized upgrade has the schema of a new installation") {
  const bool uses_printed_sql = GENERATE(false, true);
  Database upgraded;
  Database installed;
  const std::string role = upgraded.CreateRole().user;
  const Service service(upgraded);
  MigrateWithPreviousRelease(service, {"migrate", "--grant", role});
  if (uses_printed_sql) upgraded.Exec(PrintMigration(service));
  service.RunMigrate();
  CHECK(private_tables::GetSchemaVersion(upgraded) == 2);
  if (uses_printed_sql) {
    upgraded.Exec(PrintMigration(service, {"--finalize"}));
  } else {
    CHECK(service.RunCommand({"migrate", "--finalize"}).exit_code == 0);
  }

  CHECK(Service(installed).RunCommand({"migrate", "--grant", role}).exit_code == 0);
  CHECK(private_tables::GetSchemaVersion(installed) == 3);
  CHECK(DumpSchema(upgraded) == DumpSchema(installed));
}

TEST_CASE("finalizing is refused while the previous release is live, and then locks it out") {
  Database db;
  const Service service(db, kRoundTripYaml);
  Service previous = service;
  previous.binary = GetPreviousReleaseBinary();
  Sidecar previous_replica(previous);
  service.RunMigrate();

  const ProcessResult refusal = service.RunCommand({"migrate", "--finalize"});
  CHECK(refusal.exit_code == 4);
  CHECK(refusal.stderr_text.contains("(0.1.0)"));
  CHECK(db.ExecExpectingError(PrintMigration(service, {"--finalize"})).contains("(0.1.0)"));
  CHECK(!service.RunCommand({"status"}).stdout_text.contains("migrate --finalize"));
  CheckEventIsDelivered(db, previous_replica, "on the expanded schema");

  const Sidecar replica(service);
  CHECK(previous_replica.Stop() == 0);
  CHECK(service.RunCommand({"status"}).stdout_text.contains("migrate --finalize"));
  CHECK(service.RunCommand({"migrate", "--finalize", "--dry-run"}).exit_code == 0);
  CHECK(private_tables::GetSchemaVersion(db) == 2);
  CHECK(service.RunCommand({"migrate", "--finalize", "--why", "rollout done"}).exit_code == 0);
  CHECK(service.RunCommand({"replays"}).stdout_text.contains("rollout done"));
  CHECK(!service.RunCommand({"status"}).stdout_text.contains("migrate --finalize"));
  CHECK(previous.RunCommand({"run"}).stderr_text.contains("too new for this release"));
  CheckEventIsDelivered(db, replica, "on the finalized schema");
}

TEST_CASE("the printed migration succeeds after a sidecar has migrated, and changes nothing") {
  Database db;
  const Service service(db, kRoundTripYaml);
  const std::string sql = PrintMigration(service);
  if (GENERATE(false, true)) MigrateWithPreviousRelease(service);
  const Sidecar sidecar(service);
  WaitUntil("the index is built",
            [&] { return private_tables::GetConcurrentIndexState(db) == "valid"; });
  const std::string schema = DumpSchema(db);

  db.Exec("BEGIN; SET LOCAL lock_timeout = '7s'; SET LOCAL search_path = public;" + sql + sql);
  CHECK(db.QueryText("SHOW lock_timeout") == "7s");
  CHECK(db.QueryText("SHOW search_path") == "public");
  db.Exec("COMMIT");
  CHECK(DumpSchema(db) == schema);
  CheckEventIsDelivered(db, sidecar, "after the script");
}

TEST_CASE("the sidecar's role can run after an administrator has applied the printed migration") {
  Database db;
  const DatabaseUrl role = db.CreateRole();
  Service service(db, kRoundTripYaml);
  SECTION("that role owns the schema") {
    db.Exec("GRANT CREATE ON DATABASE " + db.name() + " TO " + role.user);
    service.database_url = role.ToString();
    MigrateWithPreviousRelease(service);
  }
  SECTION("that role has grants on the administrator's schema") {
    db.Exec("ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC");
    MigrateWithPreviousRelease(service);
    db.Exec("GRANT USAGE ON SCHEMA sidepost TO " + role.user);
    for (const std::string kind : {"TABLES", "SEQUENCES", "FUNCTIONS"}) {
      db.Exec("GRANT ALL ON ALL " + kind + " IN SCHEMA sidepost TO " + role.user);
    }
    service.database_url = role.ToString();
    service.postgres = "migrate: false";
  }
  db.Exec("BEGIN;" + PrintMigration(service));
  CHECK(db.QueryBool("SELECT current_user = session_user"));
  db.Exec("COMMIT");

  const Sidecar sidecar(service);
  CheckEventIsDelivered(db, sidecar, "as the sidecar's role");
  CHECK(service.RunCommand({"status"}).exit_code == 0);
}

TEST_CASE("check --connect reports the previous release's schema as an upgrade") {
  Database db;
  const Service service(db, kRoundTripYaml);
  Service previous = service;
  previous.binary = GetPreviousReleaseBinary();
  const Sidecar previous_replica(previous);
  CheckEventIsDelivered(db, previous_replica, "consumed");

  const std::string report = service.RunCommand({"check", "--connect"}).stdout_text;
  CHECK(report.contains("will be upgraded at start"));
  CHECK(!report.contains("a first start would consume"));
}

TEST_CASE("another service's schema is neither migrated nor registered in") {
  Database db;
  Service service(db);
  MigrateWithPreviousRelease(service);
  const std::string schema = DumpSchema(db);
  service.name = "private.other";
  CHECK(db.ExecExpectingError(PrintMigration(service)).contains("test, not private.other"));
  CHECK(service.RunCommand({"migrate"}).exit_code == 4);
  CHECK(service.RunCommand({"run"}).stderr_text.contains("belongs to the service test"));
  CHECK(DumpSchema(db) == schema);
}

TEST_CASE("a migration printed with --from fails on an older schema") {
  Database db;
  CHECK(db.ExecExpectingError(PrintMigration(Service(db), {"--from", "1"})).contains("--from"));
  CHECK(db.QueryBool("SELECT to_regnamespace('sidepost') IS NULL"));
}

TEST_CASE("a release runs on a later schema unless the schema requires a later release") {
  Database db;
  const Service service(db);
  service.RunMigrate();
  private_tables::SimulateLaterMigration(db, 4, "0.2.0");
  CHECK(Sidecar(service).Stop() == 0);
  private_tables::SimulateLaterMigration(db, 5, "0.10.0");
  CHECK(service.RunCommand({"run"}).stderr_text.contains("upgrade Sidepost to 0.10.0 or later"));

  const std::string schema = DumpSchema(db);
  db.Exec(PrintMigration(service));
  CHECK(DumpSchema(db) == schema);
}

TEST_CASE("a schema whose migration has another checksum is refused") {
  Database db;
  const Service service(db);
  service.RunMigrate();
  private_tables::SetMigrationChecksum(db, 2, "edited");
  CHECK(service.RunCommand({"run"}).stderr_text.contains("migration 2 of schema sidepost"));
}

TEST_CASE("an earlier revision's functions stay until the schema is finalized") {
  Database db;
  const Service service(db);
  service.RunMigrate();
  const std::string schema = DumpSchema(db);
  private_tables::SimulateOtherRevision(db, "0.1.9");
  CHECK(Sidecar(service).Stop() == 0);
  CHECK(private_tables::CountInstalledRevisions(db) == 2);
  CHECK(service.RunCommand({"status"}).stdout_text.contains("migrate --finalize"));
  CHECK(service.RunCommand({"migrate", "--finalize"}).exit_code == 0);
  CHECK(DumpSchema(db) == schema);
}

TEST_CASE("a later release's API and functions are neither replaced nor dropped") {
  Database db;
  const Service service(db);
  service.RunMigrate();
  private_tables::SimulateOtherRevision(db, "9.0.0");
  const std::string schema = DumpSchema(db);
  CHECK(Sidecar(service).Stop() == 0);
  const ProcessResult refusal = service.RunCommand({"migrate", "--finalize"});
  CHECK(refusal.exit_code == 4);
  CHECK(refusal.stderr_text.contains("9.0.0"));
  CHECK(DumpSchema(db) == schema);
}

TEST_CASE("a restored schema-only dump is treated as a new installation") {
  Database source;
  Service source_service(source);
  if (GENERATE(false, true)) source_service.binary = GetPreviousReleaseBinary();
  source_service.RunMigrate();
  Database db;
  db.Connect().Exec(DumpSchema(source));
  if (source_service.binary == GetSidepostBinary()) {
    CHECK(Service(db).RunCommand({"status"}).exit_code == 0);
  }

  const Sidecar sidecar(Service(db, kRoundTripYaml));
  CHECK(private_tables::GetSchemaVersion(db) == 3);
  CheckEventIsDelivered(db, sidecar, "after the restore");
}

TEST_CASE("events flow again after every table is truncated") {
  Database db;
  Service service(db, kRoundTripYaml);
  service.RunMigrate();
  service.postgres = GENERATE("migrate: true", "migrate: false");
  // An empty inbox receives the topic's earlier records again.
  const auto check_event_arrives = [&](const Sidecar& sidecar, const std::string& payload) {
    db.Exec("SELECT sidepost.publish('Placed', $1::text)", {payload});
    Subscriber subscriber(sidecar.grpc(), "h");
    WaitUntil("the new event is delivered", [&] {
      const Delivery delivery = subscriber.ReceiveDelivery();
      CHECK(db.QueryBool("SELECT sidepost.ack($1)", {delivery.token}));
      subscriber.SendCommitted(delivery);
      return delivery.payload == payload;
    });
  };
  Sidecar running(service);
  CheckEventIsDelivered(db, running, "before");
  WaitUntil("the cursor is stored", [&] { return private_tables::IsOutboxRelayed(db); });

  private_tables::TruncateAllTables(db);
  WaitUntil("the route is registered again",
            [&] { return db.QueryBool("SELECT EXISTS (TABLE sidepost.routes)"); });
  check_event_arrives(running, "under a running sidecar");
  CHECK(private_tables::GetSchemaVersion(db) == 3);
  CHECK(running.Stop() == 0);

  private_tables::TruncateAllTables(db);
  const Sidecar restarted(service);
  check_event_arrives(restarted, "after a restart");
}

TEST_CASE("an application role keeps working after an upgrade where PUBLIC cannot execute") {
  Database db;
  db.Exec("ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC");
  const DatabaseUrl role = db.CreateRole();
  const Service service(db, kRoundTripYaml);
  if (GENERATE(false, true)) {
    MigrateWithPreviousRelease(service, {"migrate", "--grant", role.user});
  } else {
    CHECK(service.RunCommand({"migrate", "--grant", role.user}).exit_code == 0);
  }
  const Sidecar sidecar(service);
  Session application(role.ToString());
  CheckEventIsDelivered(application, sidecar, "by publish");
  application.Exec(
      "INSERT INTO sidepost.outbox (type, payload, headers) VALUES ('Placed', '', '{}')");
}

TEST_CASE("publishing with session_replication_role = replica fails the statement") {
  Database db;
  Service(db, kRoundTripYaml).RunMigrate();
  db.Exec("SET session_replication_role = replica");
  CHECK(db.ExecExpectingError("SELECT sidepost.publish('Placed', 'x')")
            .contains("session_replication_role"));
  // What a restore with --disable-triggers runs last.
  db.Exec("RESET session_replication_role; ALTER TABLE sidepost.outbox ENABLE TRIGGER ALL");
  db.Exec("SELECT sidepost.publish('Placed', 'x')");
  CHECK(private_tables::CountRows(db, RowSet::kOutboxLog) == 1);
}

TEST_CASE("migrate does not modify a schema that contains a user's outbox table") {
  Database db;
  db.Exec("CREATE TABLE public.outbox (id int)");
  Service service(db);
  service.postgres = "schema: public";
  CHECK(service.RunCommand({"migrate"}).stderr_text.contains("its own postgres.schema"));
  CHECK(db.QueryInt("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == 1);
}

}  // namespace
}  // namespace sidepost::test
