#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "config/topology.h"
#include "postgres/connection_pool.h"

namespace sidepost::console {

// Runs the operations of operation_table.h that have a console path, with the messages of
// admin.proto as JSON. Thread-safe.
class Api {
 public:
  // `services` must outlive the Api.
  explicit Api(std::span<const config::Topology> services);

  // An empty `service_name` selects all services, which only search supports if there are several.
  Result<std::string> Call(std::string_view path, std::string_view service_name,
                           std::string_view request_json);

 private:
  std::span<const config::Topology> services_;
  std::deque<postgres::ConnectionPool> pools_;  // One for each element of services_.
};

}  // namespace sidepost::console
