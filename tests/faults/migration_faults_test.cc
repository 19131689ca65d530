// Migrations beside open transactions, restarts and running connections.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <optional>
#include <string>

#include "postgres/connection.h"
#include "support/database.h"
#include "support/private_tables.h"
#include "support/servers.h"
#include "support/sidecar.h"

namespace sidepost::test {
namespace {

Service InstallPreviousRelease(const Database& db, const std::string& database_url) {
  Service service(db, "publish: {Placed: ${TOPIC}}");
  service.database_url = database_url;
  Service previous = service;
  previous.binary = GetPreviousReleaseBinary();
  previous.RunMigrate();
  return service;
}

// CREATE INDEX CONCURRENTLY waits for this transaction, as it would for a scan of a large table.
Session OpenOldSnapshot(const Database& db) {
  Session session = db.Connect();
  session.Exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
  return session;
}

// The index is visible, and not yet valid, from the start of its build.
void WaitForIndexState(Database& db, const std::string& state) {
  WaitUntil("the index is " + state,
            [&] { return private_tables::GetConcurrentIndexState(db) == state; });
}

void CheckMigrationYieldsToOpenTransaction(Database& db, const Service& service) {
  Session open_transaction = db.Connect();
  open_transaction.Exec("BEGIN; SELECT sidepost.publish('Placed', 'first')");
  Sidecar first(service, Sidecar::StartMode::kInBackground);
  Sidecar second(service, Sidecar::StartMode::kInBackground);

  const std::string message =
      "lock on table sidepost.outbox, held by an open transaction of backend " +
      open_transaction.QueryText("SELECT pg_backend_pid()");
  Millis longest_insert{0};
  int64_t insert_count = 0;
  WaitUntil("both replicas have timed out on the lock", [&] {
    const Stopwatch stopwatch;
    db.Exec("SELECT sidepost.publish('Placed', 'meanwhile')");
    longest_insert = std::max(longest_insert, stopwatch.GetElapsedTime());
    ++insert_count;
    return first.ReadLog().contains(message) && second.ReadLog().contains(message);
  });
  CHECK(longest_insert < 1s);
  CHECK(private_tables::GetSchemaVersion(db) == 1);

  open_transaction.Exec("COMMIT");
  first.WaitUntilReady();
  second.WaitUntilReady();
  CHECK(private_tables::GetSchemaVersion(db) == 2);
  WaitForIndexState(db, "valid");
  WaitUntil("the outbox is relayed", [&] { return private_tables::IsOutboxRelayed(db); });
  CHECK(private_tables::CountRows(db, RowSet::kOutboxLog) == insert_count + 1);
}

TEST_CASE("a migration retries behind an open transaction, and blocks no insert for 1 s",
          "[alone]") {
  SECTION("on a direct connection") {
    Database db;
    CheckMigrationYieldsToOpenTransaction(db, InstallPreviousRelease(db, db.url()));
  }
  SECTION("behind PgBouncer") {
    const PrivatePostgres server;
    const PgBouncer pooler(server);
    Database db(server.url());
    CheckMigrationYieldsToOpenTransaction(
        db, InstallPreviousRelease(db, db.GetUrlWithPort(pooler.port())));
  }
}

TEST_CASE("an index build outlasts every timeout and a restart, while the replica is ready") {
  Database db;
  const Service service = InstallPreviousRelease(db, db.url());
  db.Exec("ALTER DATABASE " + db.name() + " SET lock_timeout = '200ms'");
  db.Exec("ALTER DATABASE " + db.name() + " SET statement_timeout = '5s'");
  Session old_snapshot = OpenOldSnapshot(db);

  Sidecar first(service);
  WaitForIndexState(db, "invalid");
  const int64_t index_oid = private_tables::GetConcurrentIndexOid(db);
  CHECK(service.RunCommand({"status"}).stdout_text.contains("Indexes not yet built"));
  // Longer than the deadline of an ordinary query.
  CHECK(RemainsTrueFor(
      [&] {
        return first.HttpGet("/readyz").status == 200 && !first.ReadLog().contains("cannot build");
      },
      10s));
  CHECK(first.Stop() == 0);

  const Sidecar second(service);
  old_snapshot.Exec("COMMIT");
  WaitForIndexState(db, "valid");
  CHECK(private_tables::GetConcurrentIndexOid(db) == index_oid);
}

TEST_CASE("an invalid index that an aborted build left is rebuilt") {
  Database db;
  const Service service = InstallPreviousRelease(db, db.url());
  Session old_snapshot = OpenOldSnapshot(db);
  Sidecar sidecar(service);
  WaitForIndexState(db, "invalid");
  sidecar.Kill();
  db.Exec(
      "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
      " WHERE datname = current_database() AND application_name = 'sidepost index'");
  old_snapshot.Exec("COMMIT");
  CHECK(private_tables::GetConcurrentIndexState(db) == "invalid");

  service.RunMigrate();
  CHECK(private_tables::GetConcurrentIndexState(db) == "valid");
}

TEST_CASE("a prepared statement works again after its function's result gains a column") {
  Database db;
  db.Exec("CREATE FUNCTION public.get_row(OUT a integer, OUT b integer) RETURN (1, 2)");
  postgres::Connection connection(
      {.read_url = [&]() -> Result<std::string> { return db.url(); }, .pin_plans = true});
  const auto read_row = [&] { return connection.Query("SELECT * FROM public.get_row()"); };
  CHECK(read_row().value().front().GetInt("b") == 2);

  db.Exec(
      "DROP FUNCTION public.get_row;"
      "CREATE FUNCTION public.get_row(OUT c integer, OUT a integer, OUT b integer) RETURN (0, 1, "
      "3)");
  // A worker reloads its state after kStale, without reporting itself unhealthy.
  const auto stale = read_row();
  REQUIRE(!stale);
  CHECK(stale.error().kind == ErrorKind::kStale);
  CHECK(read_row().value().front().GetInt("b") == 3);
}

}  // namespace
}  // namespace sidepost::test
