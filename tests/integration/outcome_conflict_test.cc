// An attempt whose sidepost.ack commits, and whose outcome is nack or reject.

#include <catch2/catch_test_macros.hpp>
#include <string>

#include "support/operator_fixture.h"
#include "support/private_tables.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

// Returns once the key's next message is finished, so every earlier settlement is committed.
void FinishNextMessage(InboxFixture& app, Subscriber& stream) {
  app.PublishEvent("k", "next");
  CHECK(stream.ReceiveAndAck(1).at(0).payload == "next");
  app.WaitForRowCount(RowSet::kQueue, 0);
}

TEST_CASE("a nack or reject after a committed ack is an OUTCOME_CONFLICT dead letter") {
  OperatorFixture app;
  Subscriber stream(app.sidecar.grpc(), "h");
  app.PublishEvent("k", "1");
  app.PublishEvent("k", "2");
  const Delivery nacked = stream.ReceiveDelivery();
  app.BeginAckTransaction(nacked.token).Exec("COMMIT");
  stream.Nack(nacked, "checked exception");
  const Delivery rejected = stream.ReceiveDelivery();
  app.BeginAckTransaction(rejected.token).Exec("COMMIT");
  stream.Reject(rejected, "invalid");
  FinishNextMessage(app, stream);

  REQUIRE(app.ListDeadLetters() == Rows{{"OUTCOME_CONFLICT", "1", "checked exception"},
                                        {"OUTCOME_CONFLICT", "1", "invalid"}});
  CHECK(app.sidecar.GetMetric("sidepost_dead_letters_total", {R"(reason="OUTCOME_CONFLICT")"}) ==
        2);
  CHECK(app.service.RunCommand({"show", nacked.id}).stdout_text.contains("inbox: dead"));
}

TEST_CASE("a nack during the ack's open transaction is a conflict only if that commits") {
  InboxFixture app("retry: {fast_delay: 10ms}");
  Subscriber stream(app.sidecar.grpc(), "h");
  app.PublishEvent("k", "1");
  for (const char* transaction_end : {"ROLLBACK", "COMMIT"}) {
    const Delivery delivery = stream.ReceiveDelivery();
    Session ack_session = app.BeginAckTransaction(delivery.token);
    stream.Nack(delivery, transaction_end);
    CHECK_FALSE(stream.TryReceiveDelivery(300ms));
    ack_session.Exec(transaction_end);
  }
  FinishNextMessage(app, stream);
  CHECK(app.ListDeadLetters() == Rows{{"OUTCOME_CONFLICT", "2", "COMMIT"}});
}

TEST_CASE("a nack is a conflict if the ack's transaction was open at the deadline and committed") {
  InboxFixture app("ack_timeout: 1s, circuit_breaker: off");
  Subscriber stream(app.sidecar.grpc(), "h");
  app.PublishEvent("k", "1");
  const Delivery delivery = stream.ReceiveDelivery();
  Session ack_session = app.BeginAckTransaction(delivery.token);
  CHECK_FALSE(stream.TryReceiveDelivery(2s));
  ack_session.Exec("COMMIT");
  FinishNextMessage(app, stream);
  stream.Nack(delivery, "late");
  app.WaitForRowCount(RowSet::kDeadLetters, 1);
  CHECK(app.ListDeadLetters() == Rows{{"OUTCOME_CONFLICT", "1", "late"}});
}

TEST_CASE("a missed deadline, a broken stream or another attempt's nack is no conflict") {
  InboxFixture app("ack_timeout: 1s, retry: {fast_delay: 10ms}");
  {
    Subscriber broken_stream(app.sidecar.grpc(), "h");
    app.PublishEvent("k", "broken stream");
    app.BeginAckTransaction(broken_stream.ReceiveDelivery().token).Exec("COMMIT");
  }
  Subscriber stream(app.sidecar.grpc(), "h");
  app.PublishEvent("k", "missed deadline");
  app.BeginAckTransaction(stream.ReceiveDelivery().token).Exec("COMMIT");

  app.PublishEvent("k", "two attempts");
  const Delivery first_attempt = stream.ReceiveDelivery();
  const Delivery second_attempt = stream.ReceiveDelivery();
  app.BeginAckTransaction(second_attempt.token).Exec("COMMIT");
  stream.Nack(first_attempt);
  stream.SendCommitted(second_attempt);
  FinishNextMessage(app, stream);
  CHECK(app.ListDeadLetters().empty());
}

}  // namespace
}  // namespace sidepost::test
