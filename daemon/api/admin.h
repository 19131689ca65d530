#pragma once

#include <memory>

#include "base/result.h"
#include "config/topology.h"

namespace sidepost::api {

// Serves the Admin service on `listen.admin` until it is destroyed. Each call opens its own
// Postgres connection, so the service holds none while idle and shares none with the data path.
class Admin {
 public:
  // `topology` must have `listen.admin` set, and must outlive the result.
  static Result<std::unique_ptr<Admin>> Start(const config::Topology& topology);

  virtual ~Admin() = default;

  // The listen address, with the bound port.
  [[nodiscard]] virtual const config::Address& address() const = 0;
};

}  // namespace sidepost::api
