#pragma once

// Routes, topics and handlers are stored in Postgres, so that during a rolling deploy every replica
// applies the same ones.

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/topology.h"
#include "postgres/connection.h"
#include "replica/heartbeat_worker.h"
#include "replica/replica.h"

namespace sidepost::declarations {

// Declares a replica's topology for as long as the replica is live.
class ReplicaRegistration final : public replica::Registration {
 public:
  explicit ReplicaRegistration(const replica::Replica& replica) : replica_(replica) {}

  Status Register(postgres::Connection& database) const override;
  Status Unregister(postgres::Connection& database) const override;
  [[nodiscard]] postgres::Statement BuildReconcileStatement() const override;

 private:
  const replica::Replica& replica_;
};

// PL/pgSQL that declares the topology without a replica, for `migrate`.
std::string BuildRegistrationSql(const config::Topology& topology);

// The settings of each registered topic; any other topic has the defaults. A topic's value is an
// error if it has a format or partitioner that this release does not support.
using RegisteredTopics = config::NameMap<Result<config::TopicSettings>>;
Result<RegisteredTopics> ReadRegisteredTopics(postgres::Connection& database);

// Whether one of `replica_ids` declares the topic's registered format and partitioner, and
// therefore supports them.
Result<bool> IsTopicSupportedByAny(postgres::Connection& database, std::string_view topic,
                                   const std::vector<std::string>& replica_ids);

}  // namespace sidepost::declarations
