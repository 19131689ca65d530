// Concurrent startup, restart, rolling deploy and graceful shutdown of replicas.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <list>
#include "support/counter_workload.h"
#include "support/kafka_client.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE("eight sidecars that start on an empty database migrate it once") {
  Database db;
  db.Exec(R"(
      CREATE TABLE created (name text);
      CREATE FUNCTION record_created_table() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO public.created SELECT object_identity FROM pg_event_trigger_ddl_commands();
      END $$;
      CREATE EVENT TRIGGER record_created_table ON ddl_command_end WHEN TAG IN ('CREATE TABLE')
        EXECUTE FUNCTION record_created_table())");
  const Service service(db, CounterWorkload::kTopology);
  std::list<Sidecar> sidecars;
  for (int i = 0; i < 8; ++i) sidecars.emplace_back(service, Sidecar::StartMode::kInBackground);
  for (auto& sidecar : sidecars) sidecar.WaitUntilReady();
  CHECK(db.QueryInt("SELECT count(*) FROM created WHERE name = 'sidepost.outbox'") == 1);

  CounterWorkload workload(db.url());
  const CounterHandler handler(sidecars.back(), workload);
  workload.IncrementAllKeys();
  CHECK(workload.FindViolations() == kNoViolations);
}

TEST_CASE("a restart during an open application transaction blocks no insert") {
  Database db;
  const Service service(db, CounterWorkload::kTopology);
  Sidecar stopped_sidecar(service);
  Session open_session = db.Connect();
  open_session.Exec("BEGIN; SELECT sidepost.publish('Counted', 'late')");
  CHECK(stopped_sidecar.Stop() == 0);

  // A sidecar that queued for a lock behind the open transaction would make these fail.
  db.Exec("SET lock_timeout = '1s'");
  Sidecar restarted_sidecar(service, Sidecar::StartMode::kInBackground);
  size_t published_count = 1;
  WaitUntil("the sidecar is ready", [&] {
    db.Exec("SELECT sidepost.publish('Counted', 'concurrent')");
    ++published_count;
    return restarted_sidecar.ReadLog().contains("ready: ");
  });
  open_session.Exec("COMMIT");
  CHECK(KafkaClient().WaitForRecords(service.topic, published_count).size() == published_count);
}

TEST_CASE("a rolling deploy adds a type and a handler while an old replica relays and consumes") {
  Database db;
  Service release(db, R"(
publish: {Placed: ${TOPIC}}
topics: {${TOPIC}: {partitions: 6}}
handlers:
  ship: {topics: [${TOPIC}], types: [Placed]}
)");
  Sidecar old_replica(release);
  const BackgroundHandler old_ship(old_replica.grpc(), "ship");
  db.Exec("SELECT sidepost.publish('Placed', 'first')");
  WaitUntil("the old replica delivers", [&] { return old_ship.CountHandled() == 1; });

  release.extra_yaml = R"(
publish: {Placed: ${TOPIC}, Amended: ${TOPIC}, Audited: ${TOPIC}.audit}
topics: {${TOPIC}: {partitions: 6}}
handlers:
  ship: {topics: [${TOPIC}], types: [Placed, Amended]}
  audit: {topics: [${TOPIC}, ${TOPIC}.audit], types: [Amended, Audited]}
)";
  const Sidecar new_replica(release);
  const BackgroundHandler new_ship(new_replica.grpc(), "ship");
  const BackgroundHandler audit(new_replica.grpc(), "audit");
  db.Exec(R"(SELECT sidepost.publish(type, type, key => i)
             FROM generate_series(1, 100) i, unnest('{Placed,Amended,Audited}'::text[]) type)");

  WaitUntil("the new handler has both new types", [&] { return audit.CountHandled() == 200; });
  CHECK(old_replica.GetMetric("sidepost_published_total") == 301);
  CHECK(old_replica.GetMetric("sidepost_received_total") > 1);
  CHECK(old_replica.GetMetric("sidepost_skipped_total") == 0);
  CHECK(new_replica.GetMetric("sidepost_skipped_total") == 0);

  CHECK(old_replica.Stop() == 0);
  WaitUntil("the old handler has the new type too",
            [&] { return old_ship.CountHandled() + new_ship.CountHandled() == 201; });
  CHECK(std::ranges::count(old_ship.ListHandled(), "Amended", &Delivery::type) == 0);
  CHECK(private_tables::CountRows(db, RowSet::kDeadLetters) == 0);
}

TEST_CASE("SIGTERM waits for the delivery in flight, whose ack counts") {
  Database db;
  const Service service(db, R"(
publish: {Placed: ${TOPIC}}
handlers: {ship: {topics: [${TOPIC}], retry: {max_attempts: 1}}}
)");
  Sidecar stopping_sidecar(service);
  Subscriber subscriber(stopping_sidecar.grpc(), "ship");
  db.Exec("SELECT sidepost.publish('Placed', i::text, key => 'k') FROM generate_series(1, 2) i");
  const Delivery in_flight = subscriber.ReceiveDelivery();

  stopping_sidecar.process().SendSignal(SIGTERM);
  stopping_sidecar.WaitForLog("stopping");
  REQUIRE(RemainsTrueFor([&] { return stopping_sidecar.process().IsRunning(); }, 1s));
  subscriber.Ack(in_flight);
  CHECK(stopping_sidecar.process().WaitForExit() == 0);
  CHECK_FALSE(subscriber.TryReceiveDelivery(0ms));

  const Sidecar next_sidecar(service);
  const Delivery delivery = Subscriber(next_sidecar.grpc(), "ship").ReceiveAndAck(1).front();
  CHECK(delivery.payload == "2");
  CHECK(delivery.attempt == 1);
}

TEST_CASE("a delivery that exceeds the shutdown timeout costs no attempt") {
  Database db;
  const Service service(db, R"(
publish: {Placed: ${TOPIC}}
handlers: {ship: {topics: [${TOPIC}], retry: {max_attempts: 1}}}
shutdown_timeout: 2s
)");
  Sidecar stopping_sidecar(service);
  Subscriber unresponsive_stream(stopping_sidecar.grpc(), "ship");
  db.Exec("SELECT sidepost.publish('Placed', 'slow')");
  unresponsive_stream.ReceiveDelivery();
  CHECK(stopping_sidecar.Stop() == 0);

  const Sidecar next_sidecar(service);
  Subscriber subscriber(next_sidecar.grpc(), "ship");
  CHECK(subscriber.ReceiveDelivery().attempt == 1);
  CHECK(private_tables::CountRows(db, RowSet::kDeadLetters) == 0);
}

}  // namespace
}  // namespace sidepost::test
