// Postgres stops, crashes, becomes unreachable or read-only, or fails over.

#include <fmt/format.h>
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <numeric>
#include <set>
#include <string>
#include <string_view>
#include <vector>
#include "support/counter_workload.h"
#include "support/kafka_client.h"
#include "support/private_tables.h"
#include "support/proxy.h"
#include "support/servers.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

constexpr Millis kMaxReconnectTime = 15s;

void WaitForStandbyReplay(Database& primary, const Standby& standby) {
  const std::string flush_lsn = primary.QueryText("SELECT pg_current_wal_flush_lsn()");
  Session session(standby.url());
  WaitUntil("the standby has caught up", [&] {
    return session.QueryBool("SELECT pg_last_wal_replay_lsn() >= $1", {flush_lsn});
  });
}

void ChangeServerSetting(Session session, const std::string& assignment) {
  session.Exec("ALTER SYSTEM SET " + assignment);
  session.Exec("SELECT pg_reload_conf()");
}

// Produces `record_count` records across the partitions, with payloads "<prefix><number>".
void ProduceNumberedRecords(KafkaClient& kafka, const std::string& topic, const std::string& prefix,
                            int record_count) {
  std::vector<Record> records;
  for (int i = 0; i < record_count; ++i) {
    const std::string name = prefix + std::to_string(i);
    records.push_back(BuildEventRecord(topic, "Counted", name, name));
  }
  kafka.ProduceRecords(records);
}

size_t CountDistinctPayloads(const BackgroundHandler& handler, std::string_view prefix) {
  std::set<Bytes> payloads;
  for (const auto& delivery : handler.ListHandled()) {
    if (delivery.payload->starts_with(prefix)) payloads.insert(delivery.payload);
  }
  return payloads.size();
}

TEST_CASE("a Postgres outage past the poll interval moves no offset, and every partition drains") {
  const PrivatePostgres postgres;
  Database db(postgres.url());
  Service service(db, CounterWorkload::kTopology);
  service.kafka =
      "properties: {max.poll.interval.ms: 3000, session.timeout.ms: 3000, "
      "heartbeat.interval.ms: 300}";
  KafkaClient kafka;
  kafka.CreateTopic(service.topic, 6);
  Sidecar remaining(service);
  Sidecar departing(service);
  const BackgroundHandler handler(remaining.grpc(), "count");
  const auto get_committed_offsets = [&] {
    return kafka.GetCommittedOffsets(service.group, service.topic);
  };
  ProduceNumberedRecords(kafka, service.topic, "before", 60);
  WaitUntil("the first records are handled and their offsets committed", [&] {
    const auto offsets = get_committed_offsets();
    return handler.CountHandled() == 60 && std::reduce(offsets.begin(), offsets.end()) == 60;
  });
  const auto offsets_before = get_committed_offsets();
  const auto are_offsets_unchanged = [&](Millis period) {
    return RemainsTrueFor([&] { return get_committed_offsets() == offsets_before; }, period);
  };

  postgres.Stop();
  const auto line_count_before = std::ranges::count(remaining.ReadLog(), '\n');
  const Millis cpu_time_before = remaining.process().GetCpuTime();
  const Stopwatch outage_timer;
  ProduceNumberedRecords(kafka, service.topic, "during", 600);
  departing.Freeze();  // Its group session expires.
  CHECK(are_offsets_unchanged(4s));
  departing.Unfreeze();  // It rejoins the group.
  CHECK(are_offsets_unchanged(2s));
  CHECK(departing.Stop() == 0);  // It leaves the group.
  CHECK(are_offsets_unchanged(1s));
  CHECK(remaining.HttpGet("/readyz").status == 200);
  remaining.WaitForHealthStatus(503);
  CHECK(std::ranges::count(remaining.ReadLog(), '\n') - line_count_before < 30);
  CHECK(remaining.process().GetCpuTime() - cpu_time_before < outage_timer.GetElapsedTime() / 10);

  postgres.Start();
  db.Reconnect();
  WaitUntil("every partition has drained",
            [&] { return CountDistinctPayloads(handler, "during") == 600; });
  remaining.WaitForHealthStatus(200);
  CHECK(private_tables::CountRows(db, RowSet::kDeadLetters) == 0);
}

TEST_CASE("a sidecar that starts before Postgres waits for it") {
  const PrivatePostgres postgres;
  const Database db(postgres.url());
  postgres.Stop();
  Sidecar sidecar(Service(db, CounterWorkload::kTopology), Sidecar::StartMode::kInBackground);
  sidecar.WaitForLog("refused");

  postgres.Start();
  sidecar.WaitUntilReady();
  CounterWorkload workload(db.url());
  const CounterHandler handler(sidecar, workload);
  workload.IncrementAllKeys();
  CHECK(workload.FindViolations() == kNoViolations);
}

TEST_CASE("Postgres crashing under load loses, repeats and reorders nothing") {
  const PrivatePostgres postgres;
  const Database db(postgres.url());
  const Service service(db, CounterWorkload::kTopology);
  CounterWorkload workload(db.url());
  const Replica first(service, workload);
  const Replica second(service, workload);
  {
    const auto load = workload.IncrementInBackground();
    for (int crash = 0; crash < 3; ++crash) {
      workload.MeasureRoundTrip();
      workload.IncrementAllKeys();
      postgres.Kill();
      postgres.Start();
    }
  }
  CHECK(workload.FindViolations() == kNoViolations);
}

TEST_CASE("a black-holed connection to Postgres is replaced within 15 s") {
  const Database db;
  Proxy proxy(DatabaseUrl::Parse(db.url()).port);
  Service service(db, CounterWorkload::kTopology);
  service.database_url = db.GetUrlWithPort(proxy.port());
  CounterWorkload workload(db.url());
  const Replica replica(service, workload);
  workload.MeasureRoundTrip();

  proxy.BlackHoleOpenConnections();
  CHECK(workload.MeasureRoundTrip() < kMaxReconnectTime);
  CHECK(workload.FindViolations() == kNoViolations);
}

TEST_CASE("the sidecar switches from a read-only server to the new primary within 15 s") {
  const PrivatePostgres primary;
  Database db(primary.url());
  const Standby standby(primary);
  auto multi_host_url = DatabaseUrl::Parse(db.GetUrlWithPort(standby.port()));
  multi_host_url.host = fmt::format("127.0.0.1:{},127.0.0.1", primary.port());
  Service service(db, CounterWorkload::kTopology);
  service.database_url = multi_host_url.ToString();
  CounterWorkload workload(multi_host_url.ToString() + "?target_session_attrs=read-write");
  const Replica replica(service, workload);
  workload.MeasureRoundTrip();

  ChangeServerSetting(db.Connect(), "default_transaction_read_only = on");
  WaitForStandbyReplay(db, standby);
  standby.Promote();
  CHECK(workload.MeasureRoundTrip() < kMaxReconnectTime);
  CHECK(Session(db.GetUrlWithPort(standby.port())).QueryInt("SELECT count(*) FROM effects") ==
        2 * CounterWorkload::kKeyCount);
  CHECK(workload.FindViolations() == kNoViolations);
}

TEST_CASE("a failover that loses the last commits fetches them again and skips nothing new") {
  const bool uses_pgbouncer = GENERATE(false, true);
  CAPTURE(uses_pgbouncer);
  const PrivatePostgres primary;
  Database db(primary.url());
  const Standby standby(primary);
  const PgBouncer pooler(primary);
  Proxy proxy(primary.port());
  Service service(db, R"(
publish: {Counted: ${TOPIC}}
handlers:
  count: {topics: [${TOPIC}]}
  hold: {topics: [${TOPIC}.held], ack_timeout: 5m}
)");
  service.database_url = db.GetUrlWithPort(uses_pgbouncer ? pooler.port() : proxy.port());
  KafkaClient kafka;
  kafka.CreateTopic(service.topic + ".held", 1);
  const Sidecar sidecar(service);
  const BackgroundHandler handler(sidecar.grpc(), "count");
  Subscriber unacked_stream(sidecar.grpc(), "hold", {.max_in_flight = 10});
  const auto publish_events = [](Session& session, const std::string& prefix, int record_count) {
    session.Exec("SELECT sidepost.publish('Counted', $1 || i) FROM generate_series(1, $2) i",
                 {prefix, std::to_string(record_count)});
  };
  publish_events(db, "replicated", 10);
  WaitUntil("the replicated events are handled", [&] { return handler.CountHandled() == 10; });
  WaitForStandbyReplay(db, standby);
  standby.Promote();

  // These are not replicated, so the promoted standby reuses their positions.
  publish_events(db, "unreplicated", 100);
  ProduceNumberedRecords(kafka, service.topic, "external", 100);
  kafka.ProduceRecords({BuildEventRecord(service.topic + ".held", "Held", "a", "first")});
  WaitUntil("the unreplicated events are handled", [&] { return handler.CountHandled() == 210; });
  const Delivery stale_delivery = unacked_stream.ReceiveDelivery();

  // The new rows exist before the sidecar connects. Through PgBouncer its connection stays open.
  Session promoted_session(db.GetUrlWithPort(standby.port()));
  publish_events(promoted_session, "new", 50);
  pooler.SetTargetServer(standby);
  proxy.SetTargetPort(standby.port());
  if (!uses_pgbouncer) primary.Kill();
  kafka.ProduceRecords({BuildEventRecord(service.topic + ".held", "Held", "b", "second")});

  WaitUntil("the new outbox rows are handled",
            [&] { return CountDistinctPayloads(handler, "new") == 50; });
  WaitUntil("the lost inbox rows are stored and handled again", [&] {
    return private_tables::CountRows(promoted_session, RowSet::kInbox) == 262 &&
           handler.CountHandled() >= 460;
  });

  // The first message has the same position as before, but its queue row has a new nonce.
  CHECK_FALSE(promoted_session.QueryBool("SELECT sidepost.ack($1)", {stale_delivery.token}));
  unacked_stream.Ack(stale_delivery);
  const std::vector<Delivery> redeliveries{unacked_stream.ReceiveDelivery(),
                                           unacked_stream.ReceiveDelivery()};
  CHECK(redeliveries[0].payload != redeliveries[1].payload);
  for (const auto& delivery : redeliveries) {
    CHECK(promoted_session.QueryBool("SELECT sidepost.ack($1)", {delivery.token}));
  }
}

}  // namespace
}  // namespace sidepost::test
