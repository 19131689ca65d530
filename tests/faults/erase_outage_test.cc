// `sidepost erase` while Kafka is down.

#include <catch2/catch_test_macros.hpp>
#include <string>

#include "support/kafka_client.h"
#include "support/numbered_events.h"
#include "support/operator_fixture.h"
#include "support/servers.h"
#include "support/sidecar.h"

namespace sidepost::test {
namespace {

TEST_CASE("an event that is erased while Kafka is down is not sent from the relay's memory") {
  const PrivateKafka broker;
  Database db;
  Service service(db, "publish: {Placed: '${TOPIC}'}\ntopics: {'${TOPIC}': {partitions: 1}}");
  service.brokers = broker.brokers();
  const Sidecar sidecar(service);
  const auto publish_events = [&](const std::string& keys) {
    db.Exec("SELECT sidepost.publish('Placed', key, key => key) FROM unnest($1::text[]) key",
            {keys});
  };
  publish_events("{before}");
  WaitUntilRelayed(db);

  // The relay reads for as long as its metadata request has not timed out. The first batch waits
  // in librdkafka, and later events wait in the relay's queue.
  broker.Kill();
  publish_events("{erased,kept}");
  publish_events("{erased,after}");
  sidecar.WaitForHealthStatus(503);
  Arguments erase_arguments{"erase", "--key", "erased"};
  if (service.binary != GetPreviousReleaseBinary())
    erase_arguments.push_back("--cancel-unfinished");
  const auto response = RunJsonCommand<v1::ChangeResponse>(service, erase_arguments);
  CHECK(response.affected() == 2);
  CHECK_FALSE(response.DebugString().contains("did not confirm"));
  broker.Start();
  WaitUntilRelayed(db);

  CHECK(GetPayloads(KafkaClient(broker.brokers()).ReadAllRecords(service.topic)) ==
        Payloads{"before", "kept", "after"});
}

}  // namespace
}  // namespace sidepost::test
