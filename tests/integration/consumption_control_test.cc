// The commands that control what is consumed and delivered: pause, resume, seek and retire.

#include <algorithm>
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

TEST_CASE("pause stops a handler or the outbox until resume") {
  OperatorFixture app;
  Subscriber stream(app.sidecar.grpc(), "h");
  CHECK(app.RunChangeCommand({"pause", "h", "--dry-run"}) == 1);
  app.PublishEvent("k", "before");
  stream.ReceiveAndAck(1);

  CHECK(app.RunChangeCommand({"pause", "--handler", "h"}) == 1);
  CHECK(app.RunChangeCommand({"pause", "h"}) == 0);
  WaitUntil("the gauges are sampled",
            [&] { return app.sidecar.GetMetric("sidepost_paused") == 1; });
  app.PublishEvent("k", "queued");
  app.WaitForRowCount(RowSet::kInbox, 2);
  CHECK(app.RunChangeCommand({"pause", "--outbox"}) == 1);
  CHECK_FALSE(stream.TryReceiveDelivery(1500ms));
  app.PublishEvent("k", "unsent");
  CHECK(app.RunChangeCommand({"resume", "h"}) == 1);
  CHECK(stream.ReceiveAndAck(1).at(0).payload == "queued");
  CHECK_FALSE(stream.TryReceiveDelivery(1s));
  CHECK(app.GetStatus().outbox(0).paused());

  CHECK(app.RunChangeCommand({"resume", "--outbox"}) == 1);
  CHECK(stream.ReceiveDelivery().payload == "unsent");
}

TEST_CASE("seek skips records, and rewinds to them by timestamp or offset") {
  OperatorFixture app("", "topics: {${TOPIC}: {partitions: 1}}");
  const std::string& topic = app.service.topic;
  app.PublishEvent("k", "0");
  app.WaitForRowCount(RowSet::kInbox, 1);
  app.sidecar.Stop();
  std::vector<Record> records{BuildEventRecord(topic, "Placed", "k", "1"),
                              BuildEventRecord(topic, "Placed", "k", "2")};
  records[1].timestamp_ms = 4'102'444'800'000;  // 2100-01-01.
  KafkaClient kafka;
  kafka.DeleteTopic(topic);
  kafka.CreateTopic(topic, 1, {{"message.timestamp.after.max.ms", "9223372036854775807"}});
  kafka.ProduceRecords(records);

  CHECK(app.RunChangeCommand({"seek", topic, "--to", "end"}) == 1);
  CHECK(app.RunChangeCommand({"seek", topic, "--to", "start", "--dry-run"}) == 1);
  const Sidecar sidecar(app.service);
  Subscriber stream(sidecar.grpc(), "h");
  app.PublishEvent("k", "3");
  CHECK(GetPayloads(stream.ReceiveAndAck(2)) == Payloads{"0", "3"});
  app.RunChangeCommand({"seek", topic, "--to", "2099-01-01"});
  CHECK(stream.ReceiveAndAck(1).at(0).payload == "2");
  app.RunChangeCommand({"seek", "--topic", topic, "--partition", "0", "--to", "0"});
  CHECK(stream.ReceiveAndAck(1).at(0).payload == "1");
}

TEST_CASE("retire refuses a declared handler, and removes an undeclared one with its queue") {
  OperatorFixture app;
  app.PublishDistinctKeys(3);
  app.WaitForRowCount(RowSet::kQueue, 3);
  const ProcessResult retire_result = app.service.RunCommand({"retire", "h"});
  CHECK(retire_result.exit_code == 4);
  CHECK(retire_result.stderr_text.contains("declared by a live replica"));

  app.sidecar.Stop();
  app.service.extra_yaml =
      "publish: {Placed: ${TOPIC}}\nhandlers: {remaining: {topics: [${TOPIC}]}}";
  const Sidecar next_replica(app.service);
  app.PublishEvent("k", "still queued for both");
  app.WaitForRowCount(RowSet::kQueue, 5);
  CHECK(app.GetStatus().problems(0).contains("`sidepost retire h`"));
  CHECK(app.RunChangeCommand({"retire", "h", "--dry-run"}) == 4);
  CHECK(app.RunChangeCommand({"retire", "h"}) == 4);

  app.PublishEvent("k", "queued for the remaining handler");
  app.WaitForRowCount(RowSet::kInbox, 5);
  CHECK(app.CountRows(RowSet::kQueue) == 2);
  CHECK(private_tables::CountDeclarations(app.db, "h") == 0);
  CHECK(app.GetStatus().handlers_size() == 1);
  const auto audit_log = RunJsonCommand<v1::ListReplaysResponse>(app.service, {"replays"});
  CHECK(std::ranges::count_if(audit_log.replays(), [](const v1::AuditRow& row) {
          return row.action() == "retire" && row.affected() == 4;
        }) == 2);
}

}  // namespace
}  // namespace sidepost::test
