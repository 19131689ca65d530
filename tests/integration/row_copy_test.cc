// Dead letters whose stored row copy has other columns than the table has when the copy is read.

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cstdint>
#include <string>
#include <vector>

#include "support/kafka_client.h"
#include "support/operator_fixture.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

// Creates dead letters of `table`: by exceeding outbox.max_message_bytes, or by rejecting
// deliveries.
class RowCopyFixture : public OperatorFixture {
 public:
  explicit RowCopyFixture(const std::string& table)
      : OperatorFixture("", table == "outbox" ? "outbox: {max_message_bytes: 2000}" : ""),
        table_(table) {}

  static std::string BuildPayload(char digit) { return std::string(3000, digit); }

  void AddDeadLetter(char digit) {
    const int64_t previous_count = CountRows(RowSet::kDeadLetters);
    PublishEvent("k", BuildPayload(digit));
    if (table_ == "inbox") subscriber_.Reject(subscriber_.ReceiveDelivery());
    WaitForRowCount(RowSet::kDeadLetters, previous_count + 1);
  }

  // Deletes the rows as retention does, so that only the dead letters' copies remain.
  void DeleteOriginalRows(const std::string& digits) {
    for (const char digit : digits) {
      private_tables::DeleteOutboxEvents(db, BuildPayload(digit));
      private_tables::DeleteInboxRows(db, {BuildPayload(digit)});
    }
  }

  void AlterTable(const std::string& actions) { private_tables::AlterTable(db, table_, actions); }

 private:
  std::string table_;
  Subscriber subscriber_{sidecar.grpc(), "h"};
};

TEST_CASE("replay gives a column added since the failure its default, and ignores a dropped one") {
  const std::string table = GENERATE("outbox", "inbox");
  CAPTURE(table);
  RowCopyFixture app(table);
  app.AlterTable("ADD obsolete text DEFAULT 'x', ADD region text");
  app.AddDeadLetter('1');
  app.AddDeadLetter('2');
  app.AlterTable(R"(
      DROP obsolete,
      ALTER region TYPE text USING 'backfilled', ALTER region SET DEFAULT 'eu',
      ALTER region SET NOT NULL,
      ADD priority integer NOT NULL DEFAULT 7,
      ADD doubled_priority integer GENERATED ALWAYS AS (priority * 2) STORED,
      ADD unique_token uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
      ADD serial_number bigint GENERATED ALWAYS AS IDENTITY)");
  app.AddDeadLetter('3');
  app.sidecar.Stop();
  app.AlterTable("ALTER priority SET DEFAULT 9");
  app.DeleteOriginalRows("123");

  REQUIRE(app.RunChangeCommand({"replay"}) == 3);

  // The third copy has a priority of its own.
  CHECK(private_tables::ListColumnsByPayload(app.db, table, "region, priority, doubled_priority") ==
        Rows{{"eu", "9", "18"}, {"eu", "9", "18"}, {"eu", "7", "14"}});
  app.service.extra_yaml = "publish: {Placed: ${TOPIC}}\nhandlers: {h: {topics: [${TOPIC}]}}";
  const Sidecar sidecar_with_default_limit(app.service);
  CHECK(GetPayloads(Subscriber(sidecar_with_default_limit.grpc(), "h").ReceiveAndAck(3)) ==
        std::vector{RowCopyFixture::BuildPayload('1'), RowCopyFixture::BuildPayload('2'),
                    RowCopyFixture::BuildPayload('3')});
  CHECK(KafkaClient().CountRecords(app.service.topic) == 3);
}

TEST_CASE("search and show report the default of a column that a dead letter's copy lacks") {
  const std::string table = GENERATE("outbox", "inbox");
  CAPTURE(table);
  RowCopyFixture app(table);
  app.AlterTable("ADD obsolete text DEFAULT 'x'");
  app.AddDeadLetter('1');
  app.sidecar.Stop();
  app.DeleteOriginalRows("1");
  // As if `version` had been added after the failure.
  private_tables::DeleteColumnFromRowCopies(app.db, "version");
  app.AlterTable("DROP obsolete, ALTER version SET DEFAULT 5, ADD serial_number bigserial");
  Service reader = app.service;
  const DatabaseUrl read_only_role = app.db.CreateRole();
  app.db.Exec("GRANT pg_read_all_data TO " + read_only_role.user);
  reader.database_url = read_only_role.ToString();

  const auto search = RunJsonCommand<v1::SearchResponse>(reader, {"search", "--key", "k"});
  REQUIRE(search.entries_size() == 1);
  CHECK(search.entries(0).direction() == table);
  CHECK(search.entries(0).version() == 5);
  const auto show = RunJsonCommand<v1::ShowResponse>(reader, {"show", "--dead-letter", "1"});
  REQUIRE(show.entries_size() == 1);
  CHECK(show.entries(0).version() == 5);
  CHECK(show.entries(0).payload() == RowCopyFixture::BuildPayload('1'));
}

}  // namespace
}  // namespace sidepost::test
