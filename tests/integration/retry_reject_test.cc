// `sidepost retry` and `sidepost reject`, on held keys and parked topics.

#include <catch2/catch_test_macros.hpp>
#include <string>
#include "support/operator_fixture.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE(
    "retry redelivers a held message at once, and reject unblocks its key during an attempt") {
  OperatorFixture app("retry: {fast_delay: 1h}");
  Subscriber stream(app.sidecar.grpc(), "h", {.max_in_flight = 5});
  app.PublishEvent("a", "a1");
  app.PublishEvent("a", "a2");
  app.PublishEvent("b", "b1");
  app.PublishEvent("b", "b2");
  for (int i = 0; i < 2; ++i) stream.Nack(stream.ReceiveDelivery(), "handler error");
  app.WaitForRowCount(RowSet::kHolds, 2);
  const std::string dump_before = app.DumpMessageTables();
  CHECK(app.RunChangeCommand({"retry", "--dry-run"}) == 2);
  CHECK(app.RunChangeCommand({"reject", "--handler", "h", "--dry-run"}) == 2);
  CHECK((app.DumpMessageTables() == dump_before));

  CHECK(app.RunChangeCommand({"reject", "--key", "a"}) == 1);
  CHECK(stream.ReceiveAndAck(1).at(0).payload == "a2");
  CHECK(app.ListDeadLetters() == Rows{{"REJECTED", "1", "handler error"}});

  CHECK(app.RunChangeCommand({"retry", "--key", "b"}) == 1);
  const Delivery second_attempt = stream.ReceiveDelivery();
  CHECK(second_attempt.payload == "b1");
  CHECK(second_attempt.attempt == 2);
  CHECK(app.GetStatus().held_keys(0).key() == "b");

  Session handler_session = app.BeginAckTransaction(second_attempt.token);
  CHECK(app.service.RunCommand({"reject", "--key", "b"}).exit_code == 4);
  handler_session.Exec("ROLLBACK");
  CHECK(app.RunChangeCommand({"reject", "--key", "b"}) == 1);
  stream.Nack(second_attempt);
  CHECK(stream.ReceiveDelivery().payload == "b2");
  CHECK(app.CountRows(RowSet::kDeadLetters) == 2);
}

TEST_CASE("retry and reject unblock a held outbox key") {
  OperatorFixture app;
  app.sidecar.Stop();
  for (const char* key : {"a", "b"}) app.PublishEvent(key, std::string(key) + "1");
  // The state that the relay stores after a retriable produce error.
  private_tables::ParkAllLogEntries(app.db, "refused");
  app.PublishEvent("a", "a2");
  const Sidecar sidecar(app.service);
  Subscriber stream(sidecar.grpc(), "h");
  CHECK(app.GetStatus().outbox(0).held_keys() == 2);

  CHECK(app.RunChangeCommand({"retry", "--key", "b"}) == 1);
  CHECK(stream.ReceiveAndAck(1).at(0).payload == "b1");
  CHECK(app.RunChangeCommand({"reject", "--direction", "outbox", "--key", "a"}) == 1);
  CHECK(stream.ReceiveDelivery().payload == "a2");
  CHECK(app.ListDeadLetters() == Rows{{"REJECTED", "1", "refused"}});
}

TEST_CASE("reject dead-letters the parked events of a missing topic only with --topic") {
  Database db;
  Service service(db);
  service.kafka = "create_topics: false";
  const Sidecar sidecar(service);
  db.Exec("SELECT sidepost.publish('Placed', 'x', topic => $1) FROM generate_series(1, 3)",
          {service.topic});
  private_tables::WaitForRowCount(db, RowSet::kOutboxParked, 3);
  const auto is_degraded = [&] { return sidecar.HttpGet("/health").body.contains("degraded"); };
  WaitUntil("/health reports degraded", is_degraded);

  CHECK(
      RunJsonCommand<v1::ChangeResponse>(service, {"reject", "--direction", "outbox"}).affected() ==
      0);
  CHECK(RunJsonCommand<v1::ChangeResponse>(service, {"reject", "--topic", service.topic})
            .affected() == 3);
  const auto status = RunJsonCommand<v1::StatusResponse>(service, {"status"});
  CHECK(status.outbox().empty());
  CHECK(status.outbox_dead_letters() == 3);
  CHECK(TryWaitUntil([&] { return !is_degraded(); }));
}

}  // namespace
}  // namespace sidepost::test
