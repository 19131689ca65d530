#include "dev/environment.h"

#include <cstdlib>
#include <fstream>
#include <string_view>

#include "config/load.h"

namespace sidepost::dev {
namespace {

constexpr std::string_view kStarterFileName = "sidepost-starter.yaml";
constexpr std::string_view kStarterTopology = R"(service: dev
listen:
  grpc: ${SIDEPOST_GRPC:-127.0.0.1:7420}
  http: ${SIDEPOST_HTTP:-127.0.0.1:9420}
publish:
  Hello: dev.events
handlers:
  hello: {topics: [dev.events]}
)";

// The mock cluster implements neither the CreateTopics API nor TLS and SASL, so this creates the
// topics directly and replaces kafka.properties.
Status PrepareMockCluster(const kafka::MockCluster& cluster, config::Topology& topology) {
  topology.kafka.properties = {{"allow.auto.create.topics", config::Setting("true")}};
  for (const auto& topics : {topology.GetPublishedTopics(), topology.GetConsumedTopics()}) {
    for (const auto& topic : topics) {
      const auto partition_count = topology.GetTopicSettings(topic).partitions;
      SP_TRY(cluster.CreateTopic(topic, partition_count.value_or(config::kDefaultPartitions)));
    }
  }
  return {};
}

}  // namespace

Result<Environment> StartEnvironment(const std::optional<std::string>& topology_path,
                                     const std::optional<std::string>& external_brokers) {
  Environment environment;
  environment.postgres = SP_TRY(TemporaryPostgres::Start());
  const std::string& database_url = environment.postgres->url();
  std::string brokers = external_brokers.value_or("");
  if (!external_brokers) {
    brokers = environment.mock_cluster.emplace(SP_TRY(kafka::MockCluster::Start())).brokers();
  }
  setenv("DATABASE_URL", database_url.c_str(), 1);
  setenv("KAFKA_BROKERS", brokers.c_str(), 1);

  // SIDEPOST_CONFIG may still name the deleted starter file of an earlier run.
  environment.topology_path = topology_path.value_or(std::string(kStarterFileName));
  environment.uses_starter_topology = environment.topology_path.ends_with(kStarterFileName);
  if (environment.uses_starter_topology) {
    environment.topology_path = environment.postgres->directory() / kStarterFileName;
    std::ofstream(environment.topology_path) << kStarterTopology;
  }

  config::Topology& topology = environment.topology;
  topology = SP_TRY(config::Load(environment.topology_path));
  environment.file_names_another_database =
      topology.postgres.url.Read().value_or("") != database_url;
  topology.postgres.url = config::Setting(database_url);
  topology.postgres.migrate = true;
  topology.kafka.brokers = brokers;
  if (environment.mock_cluster) SP_TRY(PrepareMockCluster(*environment.mock_cluster, topology));
  return environment;
}

}  // namespace sidepost::dev
