// The relay and a topic whose registered format only a later release supports.
#include <catch2/catch_test_macros.hpp>
#include <string>
#include <string_view>

#include "support/kafka_client.h"
#include "support/numbered_events.h"
#include "support/private_tables.h"
#include "support/sidecar.h"

namespace sidepost::test {
namespace {

struct UnsupportedTopicFixture {
  UnsupportedTopicFixture() {
    kafka.CreateTopic(unsupported_topic, 2);
    sidecar.WaitForLog(kAcquiredLogLine);
  }

  // Checks that the relay has parked events 1 to 20 of `unsupported_topic`, and sends the others.
  void CheckOnlyUnsupportedTopicIsParked() {
    PublishNumberedEvents(db, service.topic, 1, 10);
    CHECK(FindRecordViolations(kafka.WaitForRecords(service.topic, 10), 1, 10) == kNoViolations);
    private_tables::WaitForRowCount(db, RowSet::kOutboxParked, 20);
    sidecar.WaitForHealthText(unsupported_topic + " is registered with format: future-format");
    CHECK(kafka.ReadAllRecords(unsupported_topic).empty());
    CHECK(private_tables::CountRows(db, RowSet::kDeadLetters) == 0);
  }

  static constexpr std::string_view kAcquiredLogLine = "this replica sends the outbox";
  static constexpr std::string_view kHandoverLogLine = "releasing the lease to a replica";

  Database db;
  Service service{db, "publish: {Placed: '${TOPIC}'}"};
  KafkaClient kafka;
  const std::string unsupported_topic = service.topic + ".new";
  Sidecar sidecar{service};
};

TEST_CASE_METHOD(UnsupportedTopicFixture,
                 "a topic with an unknown format holds back only itself, then drains in order") {
  private_tables::SetTopicFormat(db, unsupported_topic, "future-format");
  PublishNumberedEvents(db, unsupported_topic, 1, 20, 3);
  CheckOnlyUnsupportedTopicIsParked();
  CHECK_FALSE(sidecar.ReadLog().contains(kHandoverLogLine));

  private_tables::SetTopicFormat(db, unsupported_topic, "native");
  WaitUntilRelayed(db);
  CHECK(FindRecordViolations(kafka.ReadAllRecords(unsupported_topic), 1, 20, 3) == kNoViolations);
}

TEST_CASE_METHOD(UnsupportedTopicFixture,
                 "the relay releases its lease to a replica that supports a topic's format") {
  private_tables::SetTopicFormat(db, unsupported_topic, "future-format");
  private_tables::InsertReplicaDeclaringTopic(db, "later-release", unsupported_topic);
  const Stopwatch stopwatch;
  PublishNumberedEvents(db, unsupported_topic, 1, 20, 3);
  sidecar.WaitForLog(kHandoverLogLine);

  // The peer has no process, so the lease stays vacant. A standby polls every 400 ms, but after a
  // handover it must leave a vacant lease to the peer for 2 s.
  WaitUntil("the relay reacquires the lease", [&] {
    const std::string log = sidecar.ReadLog();
    return log.find(kAcquiredLogLine, log.find(kHandoverLogLine)) != std::string::npos;
  });
  CHECK(stopwatch.GetElapsedTime() >= 2s);
  CheckOnlyUnsupportedTopicIsParked();
}

}  // namespace
}  // namespace sidepost::test
