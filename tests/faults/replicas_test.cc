// Work moves between replicas when one is killed, frozen, added or stopped.

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cstdint>
#include "support/counter_workload.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

constexpr Millis kMaxFailoverTime = 10s;
constexpr Millis kMaxHandoverTime = 1s;

// Publishes events until `replica` has been assigned partitions and shards.
void WaitForWorkAssignment(const Replica& replica, CounterWorkload& workload) {
  WaitUntil("the new replica consumes and delivers", [&] {
    workload.MeasureRoundTrip();
    return replica.handler.CountHandled() > 0 &&
           replica.sidecar.GetMetric("sidepost_received_total") > 0;
  });
}

// Two replicas that both consume and deliver. `first_replica` holds the relay lease.
struct ReplicaPairFixture {
  ReplicaPairFixture() { WaitForWorkAssignment(second_replica, workload); }

  Database db;
  Service service{db, CounterWorkload::kTopology};
  CounterWorkload workload{db.url()};
  Replica first_replica{service, workload};
  Millis warm_up_duration = workload.MeasureRoundTrip();
  Replica second_replica{service, workload};
};

TEST_CASE_METHOD(ReplicaPairFixture, "work resumes within 10 s of a replica's kill -9") {
  workload.IncrementAllKeys();
  first_replica.sidecar.Kill();
  CHECK(workload.MeasureRoundTrip() < kMaxFailoverTime);
  CHECK(workload.FindViolations() == kNoViolations);
}

TEST_CASE_METHOD(ReplicaPairFixture, "work resumes within 1 s of a graceful stop", "[alone]") {
  const int64_t handled_count = workload.CountHandled();
  const Stopwatch stopwatch;
  REQUIRE(first_replica.sidecar.Stop() == 0);
  // 30 keys cover many shards and partitions, and their handling time is negligible.
  db.Exec(R"(WITH counted AS (INSERT INTO counts SELECT 'new-' || i, 1 FROM generate_series(1, 30) i
                              RETURNING key)
             SELECT sidepost.publish('Counted', '1', key => key) FROM counted)");
  WaitUntil("the new events are handled",
            [&] { return workload.CountHandled() == handled_count + 30; });
  CHECK(stopwatch.GetElapsedTime() < kMaxHandoverTime);
  CHECK(workload.FindViolations() == kNoViolations);
}

TEST_CASE_METHOD(
    ReplicaPairFixture,
    "a frozen replica is replaced within 10 s, and violates no guarantee when it resumes") {
  workload.IncrementAllKeys();
  first_replica.sidecar.Freeze();
  CHECK(workload.MeasureRoundTrip() < kMaxFailoverTime);
  {
    const auto load = workload.IncrementInBackground();
    first_replica.sidecar.Unfreeze();
    const size_t delivered_count = first_replica.handler.CountHandled();
    WaitUntil("the resumed replica delivers again", [&] {
      return first_replica.handler.CountHandled() > delivered_count + CounterWorkload::kKeyCount;
    });
  }
  CHECK(workload.FindViolations() == kNoViolations);
}

TEST_CASE_METHOD(ReplicaPairFixture,
                 "a replica frozen in the middle of a write is replaced within 10 s") {
  const auto table = GENERATE(private_tables::Table::kRelayCursor, private_tables::Table::kInbox);
  CAPTURE(table);
  Session blocker = db.Connect();
  blocker.Exec("BEGIN");
  private_tables::LockTableAgainstWrites(blocker, table);
  // Only first_replica may reach the lock.
  second_replica.sidecar.Freeze();
  workload.IncrementAllKeys();
  WaitUntil("a write waits for the table",
            [&] { return private_tables::HasLockWaiter(db, table); });
  first_replica.sidecar.Freeze();
  second_replica.sidecar.Unfreeze();
  blocker.Exec("COMMIT");

  CHECK(workload.MeasureRoundTrip() < kMaxFailoverTime);
  first_replica.sidecar.Unfreeze();
  workload.MeasureRoundTrip();
  CHECK(workload.FindViolations() == kNoViolations);
}

TEST_CASE("an outcome sent to a replica that has lost its shard changes nothing") {
  Database db;
  const Service service(db, CounterWorkload::kTopology);
  Sidecar frozen_sidecar(service);
  Subscriber stale_stream(frozen_sidecar.grpc(), "count");
  db.Exec("SELECT sidepost.publish('Counted', i::text, key => 'k') FROM generate_series(1, 2) i");
  const Delivery stale_delivery = stale_stream.ReceiveDelivery();
  frozen_sidecar.Freeze();
  const Sidecar successor(service);
  Subscriber current_stream(successor.grpc(), "count", {.max_in_flight = 10});
  const Delivery redelivery = current_stream.ReceiveDelivery();
  REQUIRE(redelivery.payload == "1");

  stale_stream.Reject(stale_delivery);
  stale_stream.HalfClose();
  frozen_sidecar.Unfreeze();
  stale_stream.WaitForEnd();
  CHECK(frozen_sidecar.Stop() == 0);
  CHECK(private_tables::CountRows(db, RowSet::kDeadLetters) == 0);
  CHECK(db.QueryBool("SELECT sidepost.ack($1)", {redelivery.token}));
  CHECK_FALSE(db.QueryBool("SELECT sidepost.ack($1)", {stale_delivery.token}));
  current_stream.SendCommitted(redelivery);
  CHECK(current_stream.ReceiveDelivery().payload == "2");
}

TEST_CASE("scaling from one replica to four to two sends work only where a handler is attached") {
  const Database db;
  const Service service(db, CounterWorkload::kTopology);
  CounterWorkload workload(db.url());
  Replica first(service, workload);
  auto load = workload.IncrementInBackground();
  workload.MeasureRoundTrip();

  Replica second(service, workload);
  const Replica third(service, workload);
  const Sidecar without_application(service);
  WaitForWorkAssignment(second, workload);
  WaitForWorkAssignment(third, workload);

  CHECK(first.sidecar.Stop() == 0);
  CHECK(second.sidecar.Stop() == 0);
  workload.MeasureRoundTrip();
  load = {};
  CHECK(workload.FindViolations() == kNoViolations);
  CHECK(without_application.GetMetric("sidepost_failed_total") == 0);
}

}  // namespace
}  // namespace sidepost::test
