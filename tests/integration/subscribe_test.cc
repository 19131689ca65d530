// Sidecar.Subscribe: deliveries, outcomes and sidepost.ack.

#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <string>
#include "support/inbox_fixture.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE("a key's next message waits for the outcome of the previous one") {
  InboxFixture app("retry: {fast_delay: 200ms}");
  Subscriber stream(app.sidecar.grpc(), "h", {.max_in_flight = 10});
  app.PublishEvent("a", "1");
  app.PublishEvent("a", "2");
  const Delivery first = stream.ReceiveDelivery();
  CHECK(first.payload == "1");
  CHECK(first.type == "Placed");
  CHECK(first.attempt == 1);

  app.PublishEvent("b", "other");
  CHECK(stream.ReceiveAndAck(1).at(0).payload == "other");
  stream.Nack(first);
  const Delivery redelivery = stream.ReceiveDelivery();
  CHECK(redelivery.payload == "1");
  CHECK(redelivery.attempt == 2);
  CHECK(redelivery.token != first.token);

  stream.Ack(first);  // Its token is stale.
  CHECK_FALSE(stream.TryReceiveDelivery(200ms));
  stream.Ack(redelivery);
  CHECK(stream.ReceiveAndAck(1).at(0).payload == "2");
  app.WaitForRowCount(RowSet::kFinished, 3);
}

TEST_CASE("max_in_flight bounds the deliveries, and ordering none ignores keys") {
  InboxFixture app("ordering: none");
  Subscriber stream(app.sidecar.grpc(), "h", {.max_in_flight = 2});
  for (const char* payload : {"1", "2", "3"}) app.PublishEvent("same", payload);
  app.WaitForRowCount(RowSet::kQueue, 3);
  const Delivery first = stream.ReceiveDelivery();
  stream.ReceiveDelivery();
  CHECK_FALSE(stream.TryReceiveDelivery(200ms));
  stream.Ack(first);
  CHECK(stream.ReceiveDelivery().attempt == 1);
}

TEST_CASE("a dead letter stores its reason and error, and unblocks its key") {
  InboxFixture app("retry: {max_attempts: 2, fast_delay: 1h}");
  Subscriber stream(app.sidecar.grpc(), "h");
  for (const char* payload : {"1", "2", "3", "4"}) app.PublishEvent("k", payload);
  stream.Nack(stream.ReceiveDelivery(), "first", 10ms);
  stream.Nack(stream.ReceiveDelivery(), std::string("nul \0 here", 10));
  stream.Reject(stream.ReceiveDelivery(), "invalid");
  stream.Reject(stream.ReceiveDelivery(), "not JSON", true);
  CHECK(stream.ReceiveDelivery().payload == "4");
  CHECK(app.ListDeadLetters() == Rows{{"RETRY_EXHAUSTED", "2", "nul \\x00 here"},
                                      {"REJECTED", "1", "invalid"},
                                      {"DESERIALIZATION_ERROR", "1", "not JSON"}});
  CHECK(app.sidecar.GetMetric("sidepost_dead_letters_total", {R"(handler="h")"}) == 3);
}

TEST_CASE("a missed deadline is a failed attempt, and invalidates its token") {
  InboxFixture app("ack_timeout: 1s, retry: {fast_delay: 10ms}");
  Subscriber stream(app.sidecar.grpc(), "h");
  app.PublishEvent("k", "1");
  const Delivery first = stream.ReceiveDelivery();
  const Delivery second = stream.ReceiveDelivery();
  stream.Extend(second, 1min);
  CHECK(second.attempt == 2);
  CHECK(std::chrono::system_clock::now() >= first.deadline);
  CHECK_FALSE(app.db.QueryBool("SELECT sidepost.ack($1)", {first.token}));
  CHECK(app.db.QueryBool("SELECT sidepost.ack($1)", {second.token}));
  CHECK_FALSE(app.db.QueryBool("SELECT sidepost.ack($1)", {second.token}));
  CHECK(
      app.db.ExecExpectingError("SELECT sidepost.ack('order-7')").contains("not a delivery token"));
}

TEST_CASE("a rolled-back ack causes a redelivery, even if the outcome is committed") {
  InboxFixture app("retry: {fast_delay: 10ms}");
  Subscriber stream(app.sidecar.grpc(), "h");
  app.PublishEvent("k", "1");
  const Delivery first = stream.ReceiveDelivery();
  app.db.Exec("BEGIN");
  REQUIRE(app.db.QueryBool("SELECT sidepost.ack($1)", {first.token}));
  app.db.Exec("ROLLBACK");
  stream.SendCommitted(first);
  const Delivery second = stream.ReceiveDelivery();
  CHECK(second.id == first.id);
  CHECK(second.attempt == 2);
}

TEST_CASE("a timed-out attempt with an uncommitted ack blocks only its own key") {
  InboxFixture app("ack_timeout: 1s, retry: {fast_delay: 10ms}");
  Subscriber stream(app.sidecar.grpc(), "h", {.max_in_flight = 10});
  app.PublishEvent("k", "1");
  app.PublishEvent("k", "2");
  Session ack_session = app.BeginAckTransaction(stream.ReceiveDelivery().token);
  CHECK_FALSE(stream.TryReceiveDelivery(1500ms));
  app.PublishEvent("other", "x");
  CHECK(stream.ReceiveAndAck(1).at(0).payload == "x");

  SECTION("it commits") {
    ack_session.Exec("COMMIT");
    CHECK(stream.ReceiveDelivery().payload == "2");
  }
  SECTION("it rolls back") {
    ack_session.Exec("ROLLBACK");
    CHECK(stream.ReceiveDelivery().payload == "1");
  }
}

TEST_CASE("events published after an ack inherit its correlation id and trace context") {
  InboxFixture app;
  Subscriber stream(app.sidecar.grpc(), "h");
  const std::string traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
  app.db.Exec("SELECT sidepost.publish('Placed', 'cause', traceparent => $1)", {traceparent});
  const Delivery cause = stream.ReceiveDelivery();
  app.db.Exec("BEGIN");
  app.db.Exec("SELECT sidepost.ack($1)", {cause.token});
  app.PublishEvent("k", "inherits");
  app.db.Exec("SELECT sidepost.publish('Placed', 'explicit', key => 'k', correlation_id => 'own')");
  app.db.Exec("COMMIT");
  app.PublishEvent("k", "unrelated");
  stream.SendCommitted(cause);

  const auto caused_events = stream.ReceiveAndAck(3);
  CHECK(cause.correlation_id == traceparent.substr(3, 32));
  CHECK(caused_events[0].correlation_id == cause.correlation_id);
  CHECK(caused_events[0].causation_id == cause.id);
  CHECK(caused_events[0].traceparent == traceparent);
  CHECK(caused_events[1].correlation_id == "own");
  CHECK(caused_events[2].causation_id.empty());
}

TEST_CASE("half-closing a stream costs no attempt, and cancelling it costs one") {
  InboxFixture app("retry: {fast_delay: 10ms}");
  app.PublishEvent("k", "1");
  Subscriber closing_stream(app.sidecar.grpc(), "h");
  closing_stream.ReceiveDelivery();
  closing_stream.HalfClose();
  CHECK(closing_stream.WaitForEnd().code == "OK");

  Subscriber cancelled_stream(app.sidecar.grpc(), "h");
  CHECK(cancelled_stream.ReceiveDelivery().attempt == 1);
  cancelled_stream.CancelStream();
  CHECK(Subscriber(app.sidecar.grpc(), "h").ReceiveDelivery().attempt == 2);
}

TEST_CASE("an invalid request ends its stream with the cause, and acks nothing") {
  InboxFixture app;
  const StreamStatus unknown_handler_status = Subscriber(app.sidecar.grpc(), "other").WaitForEnd();
  CHECK(unknown_handler_status.code == "NOT_FOUND");
  CHECK(unknown_handler_status.message == R"(unknown handler "other"; the topology file has h)");
  CHECK(Subscriber(app.sidecar.grpc(), "h", {.max_in_flight = 10'001})
            .WaitForEnd()
            .message.contains("limit of 10000"));

  app.PublishEvent("k", "1");
  Subscriber stream(app.sidecar.grpc(), "h");
  stream.SendEmptyOutcome(stream.ReceiveDelivery());
  CHECK(stream.WaitForEnd().code == "INVALID_ARGUMENT");
  CHECK(Subscriber(app.sidecar.grpc(), "h").ReceiveDelivery().attempt == 1);
}

TEST_CASE("a Unix socket serves streams, and a second sidecar cannot bind it while it is in use") {
  const TempDirectory directory;
  Database db;
  Service service(db, kSelfConsumingTopology);
  service.listen = "http: '127.0.0.1:0', grpc: 'unix:" + directory.path() + "/sidepost.sock'";
  Sidecar killed_sidecar(service);
  killed_sidecar.Kill();
  const Sidecar sidecar(service);
  CHECK(service.RunCommand({"run"}).stderr_text.contains("address already in use"));
  db.Exec("SELECT sidepost.publish('Placed', 'over the socket')");
  CHECK(Subscriber(sidecar.grpc(), "h").ReceiveDelivery().payload == "over the socket");
}

}  // namespace
}  // namespace sidepost::test
