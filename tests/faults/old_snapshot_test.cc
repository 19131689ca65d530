// While an old transaction is open, vacuum cannot remove dead tuples, so the cost of a scan that
// visits them grows without bound.

#include <catch2/catch_test_macros.hpp>

#include "support/servers.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

// The cost is measured in buffer accesses, which unlike durations do not depend on machine load.
TEST_CASE("the cost per event does not grow while an old snapshot and a write stay open") {
  constexpr int kRoundCount = 5;
  constexpr int kEventsPerRound = 40'000;
  const PrivatePostgres postgres({"shared_preload_libraries=pg_stat_statements"});
  Database db(postgres.url());
  db.Exec("CREATE EXTENSION pg_stat_statements; CREATE TABLE unrelated (n int)");
  const Sidecar sidecar(Service(db, R"(
publish: {Placed: ${TOPIC}}
handlers: {ship: {topics: [${TOPIC}]}}
)"));
  Subscriber subscriber(sidecar.grpc(), "ship", {.max_in_flight = 1000});
  Session reader = db.Connect();
  reader.Exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sidepost.outbox");
  Session writer = db.Connect();
  writer.Exec("BEGIN; INSERT INTO unrelated VALUES (1)");

  std::vector<int64_t> page_counts;
  for (int round = 0; round < kRoundCount; ++round) {
    db.Exec(R"(INSERT INTO sidepost.outbox (type, key, payload)
               SELECT 'Placed', (i % 5000)::text, 'x' FROM generate_series(1, $1) i)",
            {std::to_string(kEventsPerRound)});
    db.Exec("SELECT pg_stat_statements_reset()");
    subscriber.ReceiveAndAck(kEventsPerRound);
    page_counts.push_back(
        db.QueryInt("SELECT sum(shared_blks_hit + shared_blks_read) FROM pg_stat_statements"));
  }
  CAPTURE(page_counts);
  CHECK(page_counts.back() < 2 * page_counts.front());
}

}  // namespace
}  // namespace sidepost::test
