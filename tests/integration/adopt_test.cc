// `sidepost adopt`: copying the rows of an existing outbox table.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <string>
#include <utility>

#include "support/kafka_client.h"
#include "support/sidecar.h"

namespace sidepost::test {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr auto kDebeziumTableDdl =
    "CREATE TABLE outbox (id uuid PRIMARY KEY, aggregatetype varchar(255) NOT NULL,"
    " aggregateid varchar(255), type varchar(255) NOT NULL, payload jsonb)";
constexpr auto kAdoptedEventId = "354afe16-939a-4ea8-8e17-8bb0840b6886";

struct AdoptFixture {
  explicit AdoptFixture(const std::string& table_ddl) { db.Exec(table_ddl); }

  ProcessResult RunAdopt(Arguments arguments) const {
    arguments.insert(arguments.begin(), "adopt");
    return service.RunCommand(std::move(arguments));
  }

  std::string RunAdoptExpectingSuccess(Arguments arguments) const {
    const ProcessResult result = RunAdopt(std::move(arguments));
    INFO(result.stderr_text);
    REQUIRE(result.exit_code == 0);
    return result.stdout_text;
  }

  std::string RunAdoptExpectingError(Arguments arguments) const {
    const ProcessResult result = RunAdopt(std::move(arguments));
    CHECK(result.exit_code != 0);
    return result.stderr_text;
  }

  Database db;
  Service service{db};
};

TEST_CASE("a Debezium outbox row is sent in its event router's format, even if deleted at once",
          "[adopt]") {
  AdoptFixture fixture(kDebeziumTableDdl);
  const Sidecar sidecar(fixture.service);
  fixture.RunAdoptExpectingSuccess({"outbox", "--preset", "debezium", "--apply"});

  // The application's role has no privilege in Sidepost's schema.
  const DatabaseUrl role = fixture.db.CreateRole();
  fixture.db.Exec("GRANT INSERT, DELETE ON outbox TO " + role.user);
  Session application(role.ToString());
  const std::string aggregate = GenerateUniqueName("order");
  const auto insert_and_delete = [&](const std::string& id, const Bytes& payload,
                                     const std::string& end_statement) {
    application.Exec("BEGIN");
    application.Exec("INSERT INTO outbox VALUES ($1, $2, '7', 'Placed', $3)",
                     {id, aggregate, payload});
    application.Exec("DELETE FROM outbox; " + end_statement);
  };
  insert_and_delete(kAdoptedEventId, R"({"rolled": "back"})", "ROLLBACK");
  insert_and_delete(kAdoptedEventId, R"({"n":1})", "COMMIT");
  insert_and_delete("00000000-0000-4000-8000-000000000002", std::nullopt, "COMMIT");

  const auto records = KafkaClient().WaitForRecords("outbox.event." + aggregate, 2);
  REQUIRE(records.size() == 2);
  CHECK(records[0].key == "7");
  CHECK(records[0].payload == R"({"n": 1})");
  CHECK(records[0].GetHeader("id") == kAdoptedEventId);
  CHECK(records[0].GetHeader("eventType") == "Placed");
  CHECK(!records[1].payload);
}

TEST_CASE("adopt prints SQL equivalent to --apply, and --undo reverts both", "[adopt]") {
  AdoptFixture fixture(kDebeziumTableDdl);
  fixture.service.postgres = "schema: other";
  fixture.service.RunMigrate();
  const auto insert_and_count_outbox_rows = [&](const std::string& table) {
    fixture.db.Exec("INSERT INTO " + table +
                    " VALUES (gen_random_uuid(), 'order', NULL, 'T', NULL)");
    return fixture.db.QueryInt("SELECT count(*) FROM other.outbox");
  };
  const auto count_functions = [&] { return fixture.db.QueryInt("SELECT count(*) FROM pg_proc"); };
  const int64_t initial_function_count = count_functions();
  const std::string sql = fixture.RunAdoptExpectingSuccess({"outbox", "--preset", "debezium"});
  CHECK(insert_and_count_outbox_rows("outbox") == 0);
  fixture.db.Exec(sql);
  CHECK(insert_and_count_outbox_rows("outbox") == 1);
  fixture.RunAdoptExpectingSuccess({"public.OUTBOX", "--preset", "debezium", "--apply"});
  CHECK(insert_and_count_outbox_rows("outbox") == 2);

  fixture.db.Exec("ALTER TABLE outbox RENAME TO renamed");
  fixture.RunAdoptExpectingSuccess({"renamed", "--undo"});
  CHECK(insert_and_count_outbox_rows("renamed") == 2);
  CHECK(count_functions() == initial_function_count);
}

TEST_CASE("a column map accepts quoted identifiers and common column types", "[adopt]") {
  AdoptFixture fixture(R"(CREATE TABLE "OutboxMessages" (
    "Id" text, "Type" text, "sidepost.body; $adopt$" bytea, "OrderId" integer, "Headers" text,
    "OccurredOnUtc" timestamp, "Version" text))");
  fixture.service.postgres = "schema: other";
  fixture.service.RunMigrate();
  fixture.RunAdoptExpectingSuccess(
      {"OutboxMessages", "--map", "payload=sidepost.body; $adopt$, key=orderid", "--map",
       "occurred_at=OccurredOnUtc", "--topic", "sidepost.{Type}", "--apply"});
  fixture.db.Exec(R"(SET timezone = 'Asia/Tokyo'; INSERT INTO "OutboxMessages" VALUES
    ('354AFE16939A4EA88E178BB0840B6886', 'Placed', '\x00ff', 7, '{"a": "b"}', '2027-01-31', 'v'),
    ('not a uuid', 'Paid', NULL, NULL, '', NULL, NULL); SET timezone = 'UTC')");
  CHECK(fixture.db.Query("SELECT id, topic, key, payload_bytes, headers, occurred_at, version"
                         " FROM other.outbox WHERE type = 'Placed'") ==
        Rows{{kAdoptedEventId, "sidepost.Placed", "7", "\\x00ff", R"({"a": "b"})",
              "2027-01-31 00:00:00+00", "1"}});
  CHECK(fixture.db.QueryText("SELECT payload_bytes FROM other.outbox WHERE type = 'Paid'") ==
        "\\x");
}

TEST_CASE("adopt rejects an invalid mapping or a locked table, and installs no trigger",
          "[adopt]") {
  AdoptFixture fixture("CREATE TABLE events (id bigint, type text, body text)");
  CHECK_THAT(fixture.RunAdoptExpectingError(
                 {"events", "--map", "payload=body", "--topic", "t", "--apply"}),
             ContainsSubstring("migrate"));
  fixture.service.RunMigrate();
  const auto apply_expecting_error = [&](Arguments arguments) {
    arguments.emplace_back("--apply");
    return fixture.RunAdoptExpectingError(std::move(arguments));
  };
  CHECK_THAT(apply_expecting_error({"missing"}), ContainsSubstring("no table missing"));
  CHECK_THAT(apply_expecting_error({"sidepost.outbox"}),
             ContainsSubstring("outside schema sidepost"));
  CHECK_THAT(apply_expecting_error({"events"}), ContainsSubstring("--map payload=COLUMN"));
  CHECK_THAT(apply_expecting_error({"events", "--map", "payload=bodi"}),
             ContainsSubstring("did you mean body"));
  CHECK_THAT(apply_expecting_error({"events", "--map", "content=body"}),
             ContainsSubstring("FIELD=COLUMN"));
  CHECK_THAT(apply_expecting_error({"events", "--map", "payload=body"}),
             ContainsSubstring("no topic"));
  CHECK_THAT(apply_expecting_error({"events", "--map", "payload=body,id=id"}),
             ContainsSubstring("type int8"));
  CHECK_THAT(apply_expecting_error({"events", "--map", "payload=body", "--topic", "a'b"}),
             ContainsSubstring("--topic takes"));
  CHECK_THAT(apply_expecting_error({"events", "--preset", "cap"}),
             ContainsSubstring("only preset"));

  auto writer = fixture.db.Connect();
  writer.Exec("BEGIN; INSERT INTO events VALUES (1, 'T', 'x')");
  CHECK_THAT(apply_expecting_error({"events", "--map", "payload=body", "--topic", "t"}),
             ContainsSubstring("try again"));
  CHECK(fixture.db.QueryInt("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'events'::regclass") ==
        0);
}

TEST_CASE("a row that moves to another partition is not copied again", "[adopt]") {
  AdoptFixture fixture(R"(
    CREATE TABLE events (id uuid, type text, payload text, sent_at timestamptz)
      PARTITION BY LIST ((sent_at IS NULL));
    CREATE TABLE unsent PARTITION OF events FOR VALUES IN (true);
    CREATE TRIGGER skip_redundant BEFORE UPDATE ON events FOR EACH ROW
      EXECUTE FUNCTION suppress_redundant_updates_trigger())");
  fixture.service.RunMigrate();
  fixture.RunAdoptExpectingSuccess({"events", "--topic", "t", "--apply"});
  fixture.db.Exec(R"(
    CREATE TABLE sent PARTITION OF events FOR VALUES IN (false);
    INSERT INTO events VALUES (gen_random_uuid(), 'T', 'a'), (NULL, 'T', 'b');
    UPDATE events SET sent_at = now();
    INSERT INTO unsent VALUES (NULL, 'T', 'c');
    WITH moved AS (UPDATE events SET sent_at = now() WHERE payload = 'c' RETURNING 1)
    INSERT INTO events SELECT NULL, 'T', 'd' FROM moved;
    UPDATE events SET sent_at = NULL, payload = NULL WHERE payload = 'a';
    UPDATE events SET type = type WHERE payload = 'd';
    DELETE FROM events WHERE payload = 'd';
    INSERT INTO events VALUES (NULL, 'T', 'e', now()))");
  CHECK(fixture.db.QueryColumn("SELECT payload FROM sidepost.outbox ORDER BY payload") ==
        Payloads{"a", "b", "c", "d", "e"});

  fixture.RunAdoptExpectingSuccess({"events", "--undo"});
  CHECK(fixture.db.QueryInt("SELECT count(*) FROM pg_trigger WHERE tgname ~ 'adopt'") == 0);
}

TEST_CASE("a large object's content is the payload, if the inserting role can read it", "[adopt]") {
  AdoptFixture fixture(R"(
    CREATE DOMAIN lob AS oid;
    CREATE TABLE events (type text, key text, payload lob, is_sent bool DEFAULT false)
      PARTITION BY LIST (is_sent);
    CREATE TABLE unsent PARTITION OF events FOR VALUES IN (false);
    CREATE TABLE sent PARTITION OF events FOR VALUES IN (true);
    GRANT ALL ON events TO PUBLIC)");
  fixture.service.RunMigrate();
  fixture.RunAdoptExpectingSuccess({"events", "--topic", "t", "--apply"});
  Session application(fixture.db.CreateRole().ToString());
  application.Exec(R"(INSERT INTO events VALUES
    ('A', 'k', lo_from_bytea(0, '\x00ff')), ('B', 'k', lo_from_bytea(0, '')), ('C', 'k', NULL))");
  application.Exec("SELECT lo_unlink(payload) FROM events; UPDATE events SET is_sent = true");
  CHECK(fixture.db.Query("SELECT payload_bytes, tombstone FROM sidepost.outbox ORDER BY type") ==
        Rows{{"\\x00ff", "f"}, {"\\x", "f"}, {"NULL", "t"}});

  const std::string other_object = fixture.db.QueryText("SELECT lo_from_bytea(0, 'private')");
  CHECK_THAT(
      application.ExecExpectingError("INSERT INTO events VALUES ('D', 'k', $1)", {other_object}),
      ContainsSubstring("42501"));
}

TEST_CASE("adopt refuses a column type without an exact conversion, and converts the others",
          "[adopt]") {
  AdoptFixture fixture(R"(CREATE TABLE events (
    type char(9), payload xml, key float8, list text[], at timestamptz, object oid, flag bool))");
  fixture.service.RunMigrate();
  for (const std::string map : {"type=type", "key=at", "key=object", "key=,payload=list"}) {
    CHECK_THAT(fixture.RunAdoptExpectingError({"events", "--topic", "t", "--map", map}),
               ContainsSubstring("cannot be converted"));
  }
  CHECK_THAT(fixture.RunAdoptExpectingError({"events", "--topic", "{list}", "--map", "key="}),
             ContainsSubstring("cannot be converted"));
  fixture.RunAdoptExpectingSuccess(
      {"events", "--topic", "t", "--map", "key=flag,occurred_at=at", "--apply"});
  fixture.db.Exec(R"(SET datestyle = 'SQL, DMY'; SET timezone = 'Asia/Kolkata';
    INSERT INTO events (type, payload, flag, at) VALUES ('T', '<a/>', true, '2027-01-02 00:00Z'))");
  CHECK(fixture.db.Query("SELECT type, payload, key, occurred_at = '2027-01-02 00:00Z' "
                         "FROM sidepost.outbox") == Rows{{"T", "<a/>", "true", "t"}});
}

TEST_CASE("the trigger never runs a cast that the table's owner defines", "[adopt]") {
  AdoptFixture fixture("CREATE TABLE events (type text, key text, payload text, headers text)");
  const DatabaseUrl role = fixture.db.CreateRole();
  fixture.db.Exec("GRANT CREATE ON SCHEMA public TO PUBLIC; ALTER TABLE events OWNER TO " +
                  role.user);
  fixture.service.RunMigrate();
  fixture.RunAdoptExpectingSuccess({"events", "--topic", "t.{type}", "--apply"});
  Session(role.ToString()).Exec(R"(
    CREATE TYPE label AS ENUM ('a', '{}');
    CREATE FUNCTION get_user(label) RETURNS text LANGUAGE sql RETURN current_user::text;
    CREATE CAST (label AS text) WITH FUNCTION get_user AS IMPLICIT;
    ALTER TABLE events ALTER type TYPE label USING NULL, ALTER key TYPE label USING NULL,
                       ALTER payload TYPE label USING NULL, ALTER headers TYPE label USING NULL;
    INSERT INTO events VALUES ('a', 'a', 'a', NULL), ('a', 'a', 'a', '{}'))");
  CHECK(fixture.db.Query("SELECT DISTINCT type, key, payload, topic FROM sidepost.outbox") ==
        Rows{{"a", "a", "a", "t.a"}});
}

TEST_CASE("the previous release's trigger keeps working, and a binary key needs --finalize",
          "[adopt]") {
  AdoptFixture fixture("CREATE TABLE events (type text, key bytea, payload text)");
  const Arguments arguments{"events", "--topic", "t", "--apply"};
  fixture.service.binary = GetPreviousReleaseBinary();
  fixture.service.RunMigrate();
  fixture.RunAdoptExpectingSuccess(arguments);
  fixture.service.binary = GetSidepostBinary();
  fixture.service.RunMigrate();
  CHECK_THAT(fixture.RunAdoptExpectingError(arguments), ContainsSubstring("migrate --finalize"));
  REQUIRE(fixture.service.RunCommand({"migrate", "--finalize"}).exit_code == 0);
  fixture.db.Exec("INSERT INTO events VALUES ('A', 'k', 'x')");

  fixture.RunAdoptExpectingSuccess(arguments);
  fixture.db.Exec(R"(INSERT INTO events VALUES ('B', '\x00ff', NULL))");
  CHECK(fixture.db.Query("SELECT key, key_bytes, tombstone FROM sidepost.outbox ORDER BY type") ==
        Rows{{"k", "NULL", "f"}, {"NULL", "\\x00ff", "t"}});
}

}  // namespace
}  // namespace sidepost::test
