#include "kafka/mock_cluster.h"

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <cstdint>
#include <utility>

#include "kafka/client.h"
#include "kafka/handles.h"

namespace sidepost::kafka {

constexpr std::int16_t kProduceApiKey = 0;

struct MockCluster::State {
  std::shared_ptr<Client> client;
  Handle<rd_kafka_mock_cluster_t, rd_kafka_mock_cluster_destroy> cluster;
};

Result<MockCluster> MockCluster::Start() {
  auto state = std::make_unique<State>();
  state->client = SP_TRY(Client::Open(
      {.brokers = "", .client_id = "mock", .read_properties = [] { return Properties(); }}, {}));
  state->cluster.reset(rd_kafka_mock_cluster_new(state->client->handle(), 1));
  if (!state->cluster) {
    return MakeError(ErrorKind::kUnavailable, "the embedded broker cannot listen on loopback");
  }
  rd_kafka_mock_group_initial_rebalance_delay_ms(state->cluster.get(), 0);
  return MockCluster(std::move(state));
}

MockCluster::MockCluster(std::unique_ptr<State> state) : state_(std::move(state)) {}
MockCluster::MockCluster(MockCluster&&) noexcept = default;
MockCluster& MockCluster::operator=(MockCluster&&) noexcept = default;
MockCluster::~MockCluster() = default;

std::string MockCluster::brokers() const {
  return rd_kafka_mock_cluster_bootstraps(state_->cluster.get());
}

Status MockCluster::CreateTopic(const std::string& name, int partition_count) const {
  const auto code =
      rd_kafka_mock_topic_create(state_->cluster.get(), name.c_str(), partition_count, 1);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
    return std::unexpected(state_->client->BuildError(fmt::format("create topic {}", name), code));
  }
  return {};
}

void MockCluster::FailProduceRequests(int error_code, int request_count) const {
  const auto code = static_cast<rd_kafka_resp_err_t>(error_code);
  for (int i = 0; i < request_count; ++i) {
    rd_kafka_mock_push_request_errors_array(state_->cluster.get(), kProduceApiKey, 1, &code);
  }
}

void MockCluster::ClearProduceErrors() const {
  rd_kafka_mock_clear_request_errors(state_->cluster.get(), kProduceApiKey);
}

}  // namespace sidepost::kafka
