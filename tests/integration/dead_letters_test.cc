// Closing dead letters: `dead-letters discard`, and the replay of OUTCOME_CONFLICT.

#include <catch2/catch_test_macros.hpp>
#include <string>

#include "support/operator_fixture.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE("discard closes the matching dead letters, and no replay delivers them") {
  OperatorFixture app("", "outbox: {max_message_bytes: 2000}");
  Subscriber stream(app.sidecar.grpc(), "h");
  app.PublishEvent("oversized", std::string(3000, 'x'));
  for (const char* key : {"discarded", "discarded", "pending"}) {
    app.PublishEvent(key, key);
    stream.Reject(stream.ReceiveDelivery());
  }
  app.WaitForRowCount(RowSet::kDeadLetters, 4);
  const auto run_discard = [&](Arguments arguments) {
    arguments.insert(arguments.begin(), {"dead-letters", "discard"});
    return RunJsonCommand<v1::ChangeResponse>(app.service, arguments);
  };
  const auto get_state = [&](const std::string& key, const std::string& direction) {
    return RunJsonCommand<v1::SearchResponse>(app.service,
                                              {"search", "--key", key, "--direction", direction})
        .entries(0)
        .state();
  };

  CHECK(app.service.RunCommand({"dead-letters", "discard"}).exit_code == 2);
  CHECK(run_discard({"--to", "now", "--dry-run"}).affected() == 4);
  CHECK(run_discard({"--key", "discarded", "--max", "1"}).more());
  CHECK(run_discard({"--key", "discarded"}).affected() == 1);
  CHECK(run_discard({"--direction", "outbox", "--why", "obsolete"}).affected() == 1);

  const auto audit_log = RunJsonCommand<v1::ListReplaysResponse>(app.service, {"replays"});
  CHECK(audit_log.replays(0).action() == "discard");
  CHECK(audit_log.replays(0).why() == "obsolete");
  const auto listed = RunJsonCommand<v1::ListDeadLettersResponse>(
      app.service, {"dead-letters", "list", "--key", "discarded"});
  CHECK(listed.dead_letters(0).has_discarded_at());
  CHECK_FALSE(listed.dead_letters(0).has_replayed_at());
  CHECK(get_state("discarded", "inbox") == "discarded");
  CHECK(get_state("oversized", "outbox") == "discarded");
  CHECK(app.GetStatus().inbox_dead_letters() == 1);
  CHECK(app.GetStatus().outbox_dead_letters() == 0);

  CHECK(app.RunChangeCommand({"replay", "--retained", "--handler", "h"}) == 0);
  CHECK(app.RunChangeCommand({"replay"}) == 1);
  CHECK(GetPayloads(stream.ReceiveAndAck(1)) == Payloads{"pending"});
  CHECK(app.RunChangeCommand(
            {"replay", "--retained", "--handler", "h", "--key", "discarded", "--redeliver"}) == 2);
}

TEST_CASE("replay counts and skips OUTCOME_CONFLICT dead letters without --redeliver") {
  OperatorFixture app;
  Subscriber stream(app.sidecar.grpc(), "h");
  for (const char* payload : {"committed", "rejected"}) {
    app.PublishEvent("k", payload);
    stream.Reject(stream.ReceiveDelivery());
  }
  app.WaitForRowCount(RowSet::kDeadLetters, 2);
  private_tables::SetDeadLetterReason(app.db, 1, "OUTCOME_CONFLICT");

  const auto response = RunJsonCommand<v1::ChangeResponse>(app.service, {"replay", "--max", "1"});
  CHECK(response.affected() == 1);
  CHECK(response.skipped() == 1);
  CHECK_FALSE(response.more());
  CHECK(GetPayloads(stream.ReceiveAndAck(1)) == Payloads{"rejected"});
  CHECK(app.service.RunCommand({"replay", "--reason", "OUTCOME_CONFLICT"})
            .stdout_text.contains("1 OUTCOME_CONFLICT dead letter skipped"));

  CHECK(app.RunChangeCommand({"replay", "--redeliver"}) == 1);
  CHECK(stream.ReceiveDelivery().payload == "committed");
}

}  // namespace
}  // namespace sidepost::test
