// `sidepost replay`, for dead letters and for retained messages.

#include <catch2/catch_test_macros.hpp>
#include <string>
#include <vector>
#include "support/kafka_client.h"
#include "support/operator_fixture.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE("replay restores deleted inbox rows, and queues each event once, in its original order") {
  OperatorFixture app;
  Subscriber stream(app.sidecar.grpc(), "h");
  for (const char* payload : {"1", "2", "3"}) app.PublishEvent("k", payload);
  const Delivery first = stream.ReceiveDelivery();
  stream.Reject(first);
  for (int i = 0; i < 2; ++i) stream.Reject(stream.ReceiveDelivery());
  // The first event is dead-lettered again, so it has the newest dead letter.
  app.WaitForRowCount(RowSet::kDeadLetters, 3);
  CHECK(app.RunChangeCommand({"replay", "--id", first.id}) == 1);
  stream.Reject(stream.ReceiveDelivery());
  app.WaitForRowCount(RowSet::kDeadLetters, 4);
  private_tables::AppendDeadLetterCopies(app.db, 2, 1);
  private_tables::DeleteInboxRows(app.db, {"1", "2"});

  CHECK(RunJsonCommand<v1::ChangeResponse>(app.service, {"replay", "--max", "1", "--dry-run"})
            .more());
  CHECK(app.service.RunCommand({"replay"}).stdout_text.contains("  3 for handler h\n"));
  const std::vector<Delivery> replayed = stream.ReceiveAndAck(3);
  CHECK(GetPayloads(replayed) == Payloads{"1", "2", "3"});
  CHECK(replayed[0].id == first.id);
  CHECK(replayed[0].headers == first.headers);
  app.WaitForRowCount(RowSet::kQueue, 0);
  CHECK(app.CountRows(RowSet::kFinished) == 3);
  CHECK(app.CountRows(RowSet::kDeadLettersReplayed) == 5);
}

TEST_CASE("replay sends outbox dead letters in order, whether or not their rows remain") {
  OperatorFixture app("", "outbox: {max_message_bytes: 2000}");
  for (const char digit : {'1', '2', '3'}) app.PublishEvent("k", std::string(3000, digit));
  app.WaitForRowCount(RowSet::kDeadLetters, 3);
  app.sidecar.Stop();
  private_tables::DeleteOutboxEvents(app.db, "2");
  app.service.extra_yaml = "publish: {Placed: ${TOPIC}}";
  const Sidecar sidecar_with_default_limit(app.service);

  CHECK(app.RunChangeCommand({"replay", "--direction", "outbox"}) == 3);
  WaitUntil("the outbox backlog is 0", [&] { return app.GetStatus().outbox(0).backlog() == 0; });
  std::string first_digits;
  for (const Record& record : KafkaClient().WaitForRecords(app.service.topic, 3))
    first_digits += record.payload->at(0);
  CHECK(first_digits == "123");
  CHECK(app.RunChangeCommand({"replay"}) == 0);
}

TEST_CASE("a retained replay delivers what a handler finished, skipped or predates, in order") {
  OperatorFixture app("types: [Placed]");
  Subscriber stream(app.sidecar.grpc(), "h");
  app.PublishEvent("k", "1");
  app.db.Exec("SELECT sidepost.publish('Paid', '2', key => 'k', topic => $1)", {app.service.topic});
  for (const char* payload : {"3", "rejected", "in flight"}) app.PublishEvent("k", payload);
  stream.ReceiveAndAck(2);
  stream.Reject(stream.ReceiveDelivery());
  const Delivery in_flight = stream.ReceiveDelivery();

  const auto first_page = RunJsonCommand<v1::ChangeResponse>(
      app.service, {"replay", "--retained", "--handler", "h", "--max", "1"});
  REQUIRE(first_page.more());
  CHECK(app.RunChangeCommand({"replay", "--retained", "--handler", "h", "--after",
                              std::to_string(first_page.next_after())}) == 1);
  stream.Ack(in_flight);
  CHECK(GetPayloads(stream.ReceiveAndAck(2)) == Payloads{"1", "3"});

  Service next_service = app.service;
  next_service.extra_yaml = "handlers: {added: {topics: [${TOPIC}]}}";
  const Sidecar replica(next_service);
  CHECK(app.RunChangeCommand({"replay", "--retained", "--handler", "added", "--to", "1h"}) == 0);
  CHECK(app.RunChangeCommand({"replay", "--retained", "--handler", "added", "--from", "1h"}) == 5);
  CHECK(GetPayloads(Subscriber(replica.grpc(), "added").ReceiveAndAck(5)) ==
        Payloads{"1", "2", "3", "rejected", "in flight"});
}

}  // namespace
}  // namespace sidepost::test
