// Memory use and query cost with a million queued messages.

#include <catch2/catch_test_macros.hpp>
#include <cstdint>
#include "support/inbox_fixture.h"
#include "support/operator_fixture.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE("a million messages queued on one key delay no other key, in bounded memory") {
  InboxFixture app(
      "retry: {max_attempts: unlimited, fast_delay: 100ms, backoff: 100ms, "
      "max_delay: 100ms}");
  Subscriber stream(app.sidecar.grpc(), "h", {.max_in_flight = 10});
  app.PublishEvent("blocked", "first");
  const Delivery first = stream.ReceiveDelivery();
  private_tables::AppendQueueRowCopies(app.db, 1'000'000);
  stream.Extend(first, 5min);

  const int64_t resident_bytes_before = app.sidecar.process().GetResidentBytes();
  app.PublishEvent("other", "while it is in flight");
  CHECK(stream.ReceiveAndAck(1).at(0).key == "other");
  stream.Nack(first);
  app.PublishEvent("other", "while it fails");
  for (Delivery next = stream.ReceiveDelivery(); next.key != "other";
       next = stream.ReceiveDelivery()) {
    CHECK(next.payload == "first");
    stream.Nack(next);
  }
  CHECK(app.sidecar.process().GetResidentBytes() - resident_bytes_before < 100'000'000);
}

TEST_CASE("status, search and the gauges read under 150,000 rows of a million queued messages") {
  OperatorFixture app("retry: {fast_delay: 1h}");
  {
    Subscriber stream(app.sidecar.grpc(), "h");
    app.PublishEvent("blocked", "first");
    stream.Nack(stream.ReceiveDelivery(), "handler error");
    app.WaitForRowCount(RowSet::kHolds, 1);
  }
  app.sidecar.Stop();
  private_tables::GrowInboxAndQueue(app.db, 200'000, 1'000'000);
  // A backend flushes its read statistics when it exits.
  const auto count_rows_read = [&] {
    WaitUntil("Sidepost's backends have exited", [&] {
      return app.db.QueryInt(
                 "SELECT numbackends FROM pg_stat_database WHERE datname = current_database()") ==
             1;
    });
    return app.db.QueryInt(
        "SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + sum(idx_tup_read) "
        "FROM pg_stat_user_indexes");
  };
  const int64_t rows_read_before = count_rows_read();

  const v1::StatusResponse status = app.GetStatus();
  CHECK(status.handlers(0).backlog() == 1'000'000);
  CHECK(status.held_keys(0).last_error() == "handler error");
  CHECK(RunJsonCommand<v1::SearchResponse>(app.service, {"search", "--key", "blocked"})
            .entries_size() == 50);
  CHECK(RunJsonCommand<v1::SearchResponse>(app.service, {"search", "--key", "other"})
            .entries()
            .empty());
  CHECK(RunJsonCommand<v1::ShowResponse>(app.service, {"show", status.held_keys(0).id()})
            .entries_size() == 2);
  Sidecar sidecar(app.service);
  WaitUntil("the gauges are sampled",
            [&] { return sidecar.GetMetric("sidepost_inbox_backlog") == 1'000'000; });
  CHECK(sidecar.GetMetric("sidepost_held_keys") == 1);
  sidecar.Stop();
  const int64_t rows_read = count_rows_read() - rows_read_before;
  CHECK(rows_read > 0);
  CHECK(rows_read < 150'000);
}

}  // namespace
}  // namespace sidepost::test
