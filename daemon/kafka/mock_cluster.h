#pragma once

#include <memory>
#include <string>

#include "base/result.h"

namespace sidepost::kafka {

// librdkafka's in-process mock broker, on an ephemeral loopback port. It retains 5 MiB per
// partition, in memory only, and does not implement the CreateTopics API: call CreateTopic(), or
// set `allow.auto.create.topics=true` on its clients.
class MockCluster {
 public:
  static Result<MockCluster> Start();

  MockCluster(MockCluster&&) noexcept;
  MockCluster& operator=(MockCluster&&) noexcept;
  ~MockCluster();

  [[nodiscard]] std::string brokers() const;

  [[nodiscard]] Status CreateTopic(const std::string& name, int partition_count) const;

  // Fails the next `request_count` produce requests with the Kafka protocol error `error_code`.
  void FailProduceRequests(int error_code, int request_count) const;
  void ClearProduceErrors() const;

 private:
  struct State;
  explicit MockCluster(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace sidepost::kafka
