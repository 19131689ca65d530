#pragma once

#include "base/result.h"
#include "config/topology.h"
#include "postgres/connection_pool.h"
#include "sidepost/v1/sidecar.pb.h"

namespace sidepost::api {

// Translates Sidecar.Publish to outbox::InsertEvents(), on a connection pool. Thread-safe.
class Publisher {
 public:
  explicit Publisher(const config::Topology& topology);

  Status Publish(const v1::PublishRequest& request, v1::PublishResponse& response);

 private:
  const postgres::Options connection_options_;
  postgres::ConnectionPool pool_;
};

}  // namespace sidepost::api
