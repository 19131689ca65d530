// Retention: which rows it deletes, and its race with replay.

#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>
#include <cstdint>
#include <future>
#include <string>
#include <vector>
#include "support/operator_fixture.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

constexpr const char* kShortRetention =
    "retention: {outbox: 1s, inbox: 1s, dead_letters: 1h, replays: 1h}";

void WaitForLockWait(Session& session, const std::string& worker_name) {
  WaitUntil(worker_name + " waits for a lock", [&] {
    return session.QueryBool(
        "SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() "
        "AND wait_event_type = 'Lock' AND application_name = 'sidepost ' || $1",
        {worker_name});
  });
}

TEST_CASE("retention removes old rows of every table, and never unfinished work") {
  OperatorFixture app("retry: {fast_delay: 1h}", kShortRetention);
  const Sidecar second_sidecar(app.service);
  Subscriber stream(app.sidecar.grpc(), "h");
  for (const char* payload :
       {"finished", "rejected", "rejected and expired", "failing", "waiting"}) {
    app.PublishEvent("k", payload);
  }
  stream.ReceiveAndAck(1);
  for (int i = 0; i < 2; ++i) stream.Reject(stream.ReceiveDelivery());
  stream.Nack(stream.ReceiveDelivery());
  app.sidecar.Stop();
  app.db.Exec("SELECT sidepost.publish('Placed', 'delayed', deliver_at => now() + '1 day')");
  app.RunChangeCommand({"resume", "--outbox"});
  app.RunChangeCommand({"pause", "--outbox"});
  app.WaitForRowCount(RowSet::kInbox, 2);
  app.WaitForRowCount(RowSet::kOutbox, 1);
  app.PublishEvent("k", "unsent");

  app.RunChangeCommand({"dead-letters", "discard", "--handler", "h"});
  private_tables::SetDeadLetterAge(app.db, 2, "2 hours");
  private_tables::SetAuditRowAge(app.db, "resume", "2 hours");
  app.WaitForRowCount(RowSet::kDeadLetters, 1);
  app.WaitForRowCount(RowSet::kAuditLog, 2);
  CHECK(RemainsTrueFor(
      [&] { return app.CountRows(RowSet::kOutbox) == 2 && app.CountRows(RowSet::kInbox) == 2; },
      3s));
  CHECK(private_tables::ListInboxPayloads(app.db) ==
        std::vector<std::string>{"failing", "waiting"});
  CHECK(app.CountRows(RowSet::kFinished) == 0);
  CHECK(app.CountRows(RowSet::kOutboxLog) == 1);
  CHECK(second_sidecar.GetMetric("sidepost_retention_deleted_total", {R"(table="replays")"}) == 1);
}

TEST_CASE("retention deletes in several batches, and keeps the ids of records to be refetched") {
  Database db;
  const Service service(db, fmt::format("handlers: {{}}\n{}", kShortRetention));
  service.RunMigrate();
  // Each topic has inbox rows for offsets 1 to 6000. "rewound" will be refetched from offset 5991,
  // and "recreated" has a new topic id that starts at offset 0.
  private_tables::InsertStoredOffset(db, "read", "a", 6001, "2 years");
  private_tables::InsertStoredOffset(db, "rewound", "b", 5991, "2 years");
  private_tables::InsertStoredOffset(db, "recreated", "c", 6001, "2 years");
  private_tables::InsertStoredOffset(db, "recreated", "d", 0, "0");
  private_tables::InsertInboxRows(db, {"read", "rewound", "recreated"}, 6000, "1 year");
  const Sidecar sidecar(service);
  WaitUntil("retention has deleted the rows",
            [&] { return sidecar.GetMetric("sidepost_retention_deleted_total") >= 17'990; });
  CHECK(private_tables::SummarizeInboxByTopic(db) == Rows{{"rewound", "5991", "10"}});
}

TEST_CASE("a message that is replayed while retention removes it is delivered") {
  OperatorFixture app("", "retention: {inbox: 2s}");
  Subscriber stream(app.sidecar.grpc(), "h");
  Session blocker = app.db.Connect();
  const auto run_replay = [&] { return app.RunChangeCommand({"replay"}); };
  app.PublishEvent("k", "old");
  const Delivery delivery = stream.ReceiveDelivery();
  private_tables::SetInboxReceiveTime(app.db, "1 hour");
  stream.Reject(delivery);
  app.WaitForRowCount(RowSet::kDeadLetters, 1);

  std::future<uint32_t> replayed_count;
  SECTION("the replay has queued it, and has not committed") {
    blocker.Exec("BEGIN");
    private_tables::LockTableAgainstWrites(blocker, private_tables::Table::kAuditLog);
    replayed_count = std::async(std::launch::async, run_replay);
    WaitForLockWait(app.db, "operator");
    private_tables::SetInboxReceiveTime(app.db, "-1 year");
    WaitForLockWait(app.db, "housekeeping");
  }
  SECTION("retention has selected it, and has not committed") {
    blocker.Exec("BEGIN");
    private_tables::LockInboxRowsAgainstDeletion(blocker);
    private_tables::SetInboxReceiveTime(app.db, "-1 year");
    WaitUntil("retention is deleting it", [&] {
      return app.db.QueryBool(
          "SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() "
          "AND wait_event = 'transactionid' AND application_name = 'sidepost housekeeping'");
    });
    replayed_count = std::async(std::launch::async, run_replay);
    WaitForLockWait(app.db, "operator");
  }
  blocker.Exec("COMMIT");
  CHECK(replayed_count.get() == 1);
  CHECK(RemainsTrueFor([&] { return app.CountRows(RowSet::kInbox) == 1; }, 2s));
  CHECK(stream.ReceiveDelivery().payload == "old");
}

TEST_CASE("pending dead letters never expire, and retention does not read them") {
  constexpr int kCopyCount = 20'000;
  OperatorFixture app("", "retention: {dead_letters: 1s}");
  Subscriber stream(app.sidecar.grpc(), "h");
  const auto add_dead_letter = [&](const std::string& key, int64_t expected_count) {
    app.PublishEvent(key, key);
    stream.Reject(stream.ReceiveDelivery());
    app.WaitForRowCount(RowSet::kDeadLetters, expected_count);
  };
  add_dead_letter("pending", 1);
  private_tables::SetDeadLetterAge(app.db, 1, "1 year");
  REQUIRE(RemainsTrueFor([&] { return app.CountRows(RowSet::kDeadLetters) == 1; }, 2s));
  add_dead_letter("replayed", 2);
  add_dead_letter("discarded", 3);
  add_dead_letter("erased", 4);
  private_tables::AppendDeadLetterCopies(app.db, 1, kCopyCount);
  const int64_t rows_read_before = private_tables::CountDeadLetterRowsRead(app.db);

  app.RunChangeCommand({"replay", "--key", "replayed"});
  app.RunChangeCommand({"dead-letters", "discard", "--key", "discarded"});
  app.RunChangeCommand({"erase", "--key", "erased"});
  WaitUntil("retention has deleted the closed dead letters",
            [&] { return app.sidecar.GetMetric("sidepost_retention_deleted_total") == 3; });
  app.sidecar.Stop();
  CHECK(private_tables::CountDeadLetterRowsRead(app.db) - rows_read_before < kCopyCount);
  CHECK(app.CountRows(RowSet::kDeadLetters) == kCopyCount + 1);
}

TEST_CASE("each table's size on disk is a gauge") {
  OperatorFixture app;
  app.PublishDistinctKeys(2000);
  WaitUntil("the gauge includes the rows", [&] {
    return app.sidecar.GetMetric("sidepost_table_size_bytes", {R"(table="outbox")"}) > 300'000;
  });
  CHECK(app.sidecar.GetMetric("sidepost_table_size_bytes", {R"(table="dead_letters")"}) > 0);
}

TEST_CASE("only the inbox's retention takes the queue lock") {
  OperatorFixture app("", "retention: {inbox: forever, outbox: 1s, dead_letters: 1s, replays: 1s}");
  Session intake_session = app.db.Connect();
  intake_session.Exec("BEGIN");
  private_tables::LockQueue(intake_session);
  app.db.Exec("SELECT sidepost.publish('Other', 'x', topic => $1)", {app.service.topic + ".other"});
  app.RunChangeCommand({"replay", "--dry-run"});
  CHECK(TryWaitUntil(
      [&] { return app.CountRows(RowSet::kOutbox) + app.CountRows(RowSet::kAuditLog) == 0; }, 30s));
}

TEST_CASE("an outbox event that is replayed while retention removes it is sent") {
  OperatorFixture app("", "retention: {outbox: 2s, inbox: forever, replays: forever}");
  Session blocker = app.db.Connect();
  app.sidecar.Stop();
  app.PublishEvent("k", "old");
  private_tables::ParkAllLogEntries(app.db, "failed");
  private_tables::SetOutboxCommitTime(app.db, "1 hour");
  REQUIRE(app.RunChangeCommand({"reject", "--key", "k"}) == 1);
  const Sidecar sidecar(app.service);
  const auto start_replay = [&] {
    auto count = std::async(std::launch::async, [&] { return app.RunChangeCommand({"replay"}); });
    WaitForLockWait(app.db, "operator");
    return count;
  };

  std::future<uint32_t> replayed_count;
  blocker.Exec("BEGIN");
  SECTION("the replay has logged it, and has not committed") {
    private_tables::LockTableAgainstWrites(blocker, private_tables::Table::kAuditLog);
    replayed_count = start_replay();
    private_tables::SetOutboxCommitTime(app.db, "-1 year");
    CHECK(RemainsTrueFor([&] { return app.CountRows(RowSet::kOutbox) == 1; }, 3s));
  }
  SECTION("retention has selected it, and has not committed") {
    private_tables::LockOutboxRowsAgainstDeletion(blocker);
    private_tables::SetOutboxCommitTime(app.db, "-1 year");
    WaitForLockWait(app.db, "housekeeping");
    replayed_count = start_replay();
  }
  blocker.Exec("COMMIT");
  CHECK(replayed_count.get() == 1);
  CHECK(Subscriber(sidecar.grpc(), "h").ReceiveDelivery().payload == "old");
}

}  // namespace
}  // namespace sidepost::test
