// The SQL that applications call, on a migrated database with no sidecar running.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <string>
#include <utility>
#include <vector>

#include "support/database.h"
#include "support/private_tables.h"
#include "support/sidecar.h"

namespace sidepost::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;

struct PublishFixture {
  PublishFixture() { service.RunMigrate(); }

  // The columns of the row that `publish('Placed', <arguments>)` writes.
  std::vector<std::string> PublishAndReadColumns(const std::string& arguments,
                                                 const std::string& columns) {
    const std::string id = db.QueryText("SELECT sidepost.publish('Placed', " + arguments + ")");
    return db.Query("SELECT " + columns + " FROM sidepost.outbox WHERE id = $1", {id}).at(0);
  }

  using Values = std::vector<std::string>;

  Database db;
  Service service{db, "publish: {Placed: orders}"};
};

TEST_CASE_METHOD(PublishFixture, "publish applies the documented defaults") {
  db.Exec("BEGIN");
  CHECK(PublishAndReadColumns(
            "'{}'",
            "topic, version, key, substr(id::text, 15, 1), correlation_id = id::text, "
            "occurred_at = now(), tombstone") == Values{"orders", "1", "NULL", "7", "t", "t", "f"});
  CHECK(PublishAndReadColumns(
            "'{}', traceparent => '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01'",
            "correlation_id") == Values{"0af7651916cd43dd8448eb211c80319c"});
  CHECK(private_tables::CountRows(db, RowSet::kOutboxLog) == 0);
  db.Exec("COMMIT");
  CHECK(private_tables::CountRows(db, RowSet::kOutboxLog) == 2);
}

TEST_CASE_METHOD(PublishFixture, "publish accepts the parameter types that drivers send") {
  const std::string uuid = "354afe16-939a-4ea8-8e17-8bb0840b6886";
  CHECK(PublishAndReadColumns(R"('{"b": 1,  "a": 2}'::json)", "payload") ==
        Values{R"({"b": 1,  "a": 2})"});
  CHECK(PublishAndReadColumns(R"('{"a":2}'::jsonb)", "payload") == Values{R"({"a": 2})"});
  CHECK(PublishAndReadColumns(R"('\x00ff'::bytea)", "payload, payload_bytes") ==
        Values{"NULL", R"(\x00ff)"});
  CHECK(PublishAndReadColumns("'x'::varchar, key => 7", "key") == Values{"7"});
  CHECK(PublishAndReadColumns("'x', key => 7000000000, version => 2::smallint", "key, version") ==
        Values{"7000000000", "2"});
  CHECK(PublishAndReadColumns("'x', key => '" + uuid + "'::uuid", "key") == Values{uuid});
  CHECK(PublishAndReadColumns(
            "'x', id => '" + uuid + R"('::varchar, headers => '{"a": "1"}'::varchar)",
            "id, headers") == Values{uuid, R"({"a": "1"})"});
  CHECK(PublishAndReadColumns("'x', id => gen_random_uuid(), headers => '{}'::json", "headers") ==
        Values{"{}"});
  CHECK(PublishAndReadColumns("'x', headers => '{}'::jsonb, topic => 'other'", "topic") ==
        Values{"other"});
  CHECK(PublishAndReadColumns("NULL, key => 'k', tombstone => true", "payload, tombstone") ==
        Values{"NULL", "t"});
}

TEST_CASE_METHOD(PublishFixture, "INSERT and COPY write the same rows as publish") {
  db.Exec("SELECT sidepost.publish('Placed', 'one', key => 'k')");
  db.Exec(
      "INSERT INTO sidepost.outbox (id, type, payload, key, topic, version, occurred_at, "
      "tombstone) VALUES (NULL, 'Placed', 'two', 'k', NULL, NULL, NULL, NULL)");
  db.CopyFromStdin("COPY sidepost.outbox (type, payload, key, version) FROM STDIN",
                   "Placed\tthree\tk\t\\N\nPlaced\tfour\tk\t\\N\n");
  Values payloads;
  for (const std::string& id : private_tables::ListLoggedEventIds(db)) {
    payloads.push_back(
        db.QueryText("SELECT payload FROM sidepost.outbox WHERE id = $1 AND topic = 'orders' "
                     "AND version = 1 AND correlation_id = id::text",
                     {id}));
  }
  CHECK(payloads == Values{"one", "two", "three", "four"});
}

TEST_CASE_METHOD(PublishFixture,
                 "an invalid event is rejected with an error that names the cause") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"'Unrouted', 'x'", "Unrouted"},
      {"'', 'x', topic => 't'", "needs a type"},
      {"'Placed', NULL", "tombstone => true"},
      {"'Placed', 'x', key => 'k', tombstone => true", "no payload"},
      {"'Placed', NULL, tombstone => true", "needs a key"},
      {"'Placed', 'x', key => repeat('k', 1025)", "1024 bytes"},
      {"'Placed', 'x', causation_id => repeat('k', 1025)", "1024 bytes"},
      {"repeat('T', 256), 'x', topic => 't'", "255 bytes"},
      {"'Placed', 'x', topic => 'no spaces'", "topic must be"},
      {"'Placed', 'x', headers => '[1]'", "JSON object"},
      {"'Placed', 'x', headers => jsonb_build_object('a', repeat('h', 70000))", "64 KiB"},
      {R"('Placed', 'x', headers => '{"event-id": "1"}')", "event-id"},
      {"'Placed', 'x', deliver_at => 'infinity'", "finite"},
      {"'Placed', 'x', occurred_at => to_timestamp(1799000000000)", "occurred_at must be between"},
      {"'Placed', 'x', occurred_at => '10000-01-01 00:00Z'", "occurred_at must be between"},
      {"'Placed', 'x', occurred_at => '0001-12-31 23:59Z BC'", "occurred_at must be between"},
      {"'Placed', 'x', deliver_at => to_timestamp(1799000000000)", "deliver_at must be between"},
      {"'Placed', 'x', key => repeat('k', 1025)::bytea", "1024 bytes"}};
  for (const auto& [arguments, expected_cause] : cases) {
    CHECK_THAT(db.ExecExpectingError("SELECT sidepost.publish(" + arguments + ")"),
               StartsWith("22023") && ContainsSubstring(expected_cause));
  }
  CHECK_THAT(db.ExecExpectingError(
                 R"(INSERT INTO sidepost.outbox (type, payload) VALUES ('Placed', '\x01'::bytea))"),
             ContainsSubstring("payload_bytes"));
  CHECK(db.QueryInt("SELECT count(*) FROM sidepost.outbox") == 0);

  const std::string id = db.QueryText("SELECT sidepost.publish('Placed', 'x')");
  CHECK_THAT(db.ExecExpectingError("SELECT sidepost.publish('Placed', 'y', id => $1)", {id}),
             StartsWith("23505"));
}

TEST_CASE_METHOD(PublishFixture, "a granted role can publish and ack, and has no other privilege") {
  const DatabaseUrl role = db.CreateRole();
  Session application(role.ToString());
  CHECK_THAT(application.ExecExpectingError("SELECT sidepost.publish('Placed', 'x')"),
             StartsWith("42501"));
  REQUIRE(service.RunCommand({"migrate", "--grant", role.user}).exit_code == 0);

  application.Exec("SELECT sidepost.publish('Placed', 'secret')");
  application.Exec("SELECT sidepost.publish('Placed', 'x', deliver_at => now() + interval '1h')");
  application.Exec(
      "INSERT INTO sidepost.outbox (type, payload) VALUES ('Placed', 'x') RETURNING id");
  application.CopyFromStdin("COPY sidepost.outbox (type, payload) FROM STDIN", "Placed\tx\n");
  CHECK(private_tables::CountRows(db, RowSet::kOutboxLog) == 3);
  CHECK_FALSE(application.QueryBool("SELECT sidepost.ack('1.1.1')"));

  Values forbidden_statements = private_tables::ListOwnerOnlyStatements();
  forbidden_statements.insert(forbidden_statements.end(),
                              {"SELECT payload FROM sidepost.outbox",
                               "SELECT key FROM sidepost.outbox", "DELETE FROM sidepost.outbox"});
  for (const std::string& statement : forbidden_statements) {
    INFO(statement);
    CHECK_THAT(application.ExecExpectingError(statement), StartsWith("42501"));
  }
  // The role can write no other table or sequence, and only `ack` runs with the owner's privileges,
  // so no private function can write on its behalf.
  CHECK(db.QueryColumn(R"(
      SELECT relname FROM pg_class WHERE relnamespace = 'sidepost'::regnamespace AND CASE
        WHEN relkind = 'S' THEN has_sequence_privilege($1, oid, 'USAGE, UPDATE')
        WHEN relkind IN ('r', 'p', 'v') THEN has_table_privilege($1, oid, 'DELETE, TRUNCATE')
                                          OR has_any_column_privilege($1, oid, 'INSERT, UPDATE')
      END)",
                       {role.user}) == Values{"outbox"});
  CHECK(db.QueryColumn("SELECT proname FROM pg_proc WHERE pronamespace = 'sidepost'::regnamespace "
                       "AND prosecdef AND has_function_privilege($1, oid, 'EXECUTE')",
                       {role.user}) == Values{"ack"});
}

}  // namespace
}  // namespace sidepost::test
