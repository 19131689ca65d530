// `sidepost erase`, with a running replica.

#include <fmt/core.h>

#include <catch2/catch_test_macros.hpp>
#include <string>
#include "support/kafka_client.h"
#include "support/operator_fixture.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE("after erase no table contains the key or payload, and a refetched record is dropped") {
  OperatorFixture app("retry: {fast_retries: 1, fast_delay: 10ms, backoff: 1h, max_delay: 1h}");
  const std::string erased_key = "ada-lovelace";
  const auto publish_event = [&](const std::string& delay = "0") {
    app.db.Exec(
        "SELECT sidepost.publish('Placed', $1::text, key => $1::text, correlation_id => $1::text, "
        "headers => jsonb_build_object('baggage', $1::text), deliver_at => now() + $2::interval)",
        {erased_key, delay});
  };
  Subscriber stream(app.sidecar.grpc(), "h");
  for (int i = 0; i < 4; ++i) publish_event();
  stream.Nack(stream.ReceiveDelivery(), erased_key);
  stream.ReceiveAndAck(1);
  stream.Reject(stream.ReceiveDelivery(), erased_key);
  for (int i = 0; i < 2; ++i) stream.Nack(stream.ReceiveDelivery(), erased_key);
  app.WaitForRowCount(RowSet::kQueueWithTwoAttempts, 1);
  app.PublishEvent("other-key", "retained");
  stream.ReceiveAndAck(1);
  app.RunChangeCommand({"replay", "--key", erased_key, "--dry-run", "--why", "for " + erased_key});
  app.sidecar.Stop();
  publish_event();
  publish_event("1 day");
  const std::string erased_key_hex = app.db.QueryText("SELECT encode($1, 'hex')", {erased_key});
  REQUIRE(app.DumpAllTables().contains(erased_key_hex));

  CHECK(
      app.service.RunCommand({"erase", "--key", erased_key, "--dry-run"})
          .stdout_text.contains(
              "6 outbox rows\n  4 inbox rows\n  1 dead letter\n  4 unfinished messages to cancel"));
  CHECK(app.RunChangeCommand({"erase", "--key", erased_key, "--cancel-unfinished", "--why",
                              erased_key + " asked"}) == 11);
  const std::string dump = app.DumpAllTables();
  CHECK_FALSE(dump.contains(erased_key));
  CHECK_FALSE(dump.contains(erased_key_hex));
  CHECK(dump.contains("other-key"));
  CHECK(app.RunChangeCommand({"replay"}) == 0);
  CHECK(app.RunChangeCommand({"replay", "--retained", "--handler", "h", "--dry-run"}) == 1);

  app.RunChangeCommand({"seek", app.service.topic, "--to", "start"});
  const Sidecar restarted(app.service);
  WaitUntil("all records are refetched",
            [&] { return restarted.GetMetric("sidepost_duplicate_total") == 5; });
  CHECK_FALSE(app.DumpAllTables().contains(erased_key_hex));
  app.PublishEvent(erased_key, "after erase");
  CHECK(Subscriber(restarted.grpc(), "h").ReceiveDelivery().payload == "after erase");
  CHECK(KafkaClient().CountRecords(app.service.topic) == 6);
}

TEST_CASE("erase cancels prefetched messages, and does not wait for a handler's transaction") {
  OperatorFixture app;
  Subscriber stream(app.sidecar.grpc(), "h");
  for (const char* payload : {"1", "2", "3"}) app.PublishEvent("k", payload);
  const Delivery first = stream.ReceiveDelivery();
  app.WaitForRowCount(RowSet::kInbox, 3);
  Session handler_session = app.BeginAckTransaction(first.token);

  const ProcessResult partial_erase =
      app.service.RunCommand({"erase", "--key", "k", "--cancel-unfinished"});
  CHECK(partial_erase.exit_code == 4);
  CHECK(partial_erase.stderr_text.contains("skipped 1 message"));
  handler_session.Exec("COMMIT");
  stream.SendCommitted(first);
  CHECK(app.RunChangeCommand({"erase", "--id", first.id}) == 1);
  CHECK(app.CountRows(RowSet::kInboxErased) == 3);
  app.PublishEvent("k", "4");
  CHECK(stream.ReceiveDelivery().payload == "4");
}

TEST_CASE("erase names unfinished messages, and changes nothing without --cancel-unfinished") {
  OperatorFixture app;
  const std::string queued_id =
      app.db.QueryText("SELECT sidepost.publish('Placed', 'refund', key => 'customer-7')");
  const std::string delayed_id = app.db.QueryText(
      "SELECT sidepost.publish('Placed', 'later', key => 'customer-7', "
      "deliver_at => now() + '1 day')");
  app.WaitForRowCount(RowSet::kQueue, 1);

  const ProcessResult refusal = app.service.RunCommand({"erase", "--key", "customer-7"});
  REQUIRE(refusal.exit_code == 4);
  CHECK(refusal.stderr_text.contains("2 unfinished messages"));
  CHECK(refusal.stderr_text.contains(queued_id + " (Placed) for handler h"));
  CHECK(refusal.stderr_text.contains(delayed_id + " (Placed) to topic " + app.service.topic));
  CHECK(refusal.stderr_text.contains("--cancel-unfinished"));
  CHECK_FALSE(refusal.stderr_text.contains("customer-7"));
  CHECK(app.CountRows(RowSet::kAuditLog) == 0);
  CHECK(app.service.RunCommand({"erase", "--id", delayed_id, "--dry-run"})
            .stdout_text.contains("refused without --cancel-unfinished"));

  Subscriber stream(app.sidecar.grpc(), "h");
  CHECK(GetPayloads(stream.ReceiveAndAck(1)) == Payloads{"refund"});
  CHECK(app.RunChangeCommand({"erase", "--id", queued_id}) == 2);
  CHECK(app.CountRows(RowSet::kOutboxDelayed) == 1);
  CHECK(app.RunChangeCommand({"erase", "--key", "customer-7", "--cancel-unfinished"}) == 1);
  CHECK(app.CountRows(RowSet::kOutboxDelayed) == 0);
}

TEST_CASE("erase --keys-file erases every listed key under one audit row") {
  OperatorFixture app;
  app.db.Exec(
      "SELECT sidepost.publish('Placed', 'x', key => 'user-' || n) FROM generate_series(1, 601) n");
  app.WaitForRowCount(RowSet::kQueue, 601);
  app.RunChangeCommand({"replay", "--key", "user-600", "--why", "for user-600"});
  const TempDirectory directory;
  const auto run_erase = [&](const std::string& content, Arguments arguments = {}) {
    arguments.insert(arguments.begin(),
                     {"erase", "--keys-file", directory.WriteFile("keys.txt", content)});
    return app.service.RunCommand(arguments);
  };
  std::string keys_text = "\xEF\xBB\xBF";
  for (int number = 1; number < 600; ++number) keys_text += fmt::format("user-{}\r\n", number);
  keys_text += "\r\n \t\nuser-1\nunknown\r user-600 ";

  std::string too_many_keys;
  for (int number = 0; number <= 100'000; ++number) too_many_keys += fmt::format("{}\n", number);
  CHECK(run_erase(too_many_keys).stderr_text.contains("at most 100000"));
  CHECK(run_erase("\r\n\r\n").stderr_text.contains("has no keys"));
  CHECK(run_erase(std::string("\xFF\xFEk\0", 4)).stderr_text.contains("line 1 is not UTF-8"));
  CHECK(run_erase(keys_text, {"--key", "user-1"}).exit_code == 2);
  CHECK(run_erase(keys_text).exit_code == 4);
  CHECK(app.CountRows(RowSet::kInboxErased) == 0);

  const ProcessResult result =
      run_erase(keys_text, {"--cancel-unfinished", "--why", "user-2 and 599 more"});
  CHECK(result.exit_code == 0);
  CHECK(result.stdout_text.contains("erased 1200 rows"));
  CHECK(result.stdout_text.contains("1 key matched no row"));
  CHECK(app.CountRows(RowSet::kQueue) == 1);
  const auto audit_log = RunJsonCommand<v1::ListReplaysResponse>(app.service, {"replays"});
  REQUIRE(audit_log.replays_size() == 2);
  CHECK(audit_log.replays(0).affected() == 1200);
  CHECK(audit_log.replays(0).why() == "[erased] and 599 more");
  CHECK_FALSE(audit_log.DebugString().contains("user-"));
}

}  // namespace
}  // namespace sidepost::test
