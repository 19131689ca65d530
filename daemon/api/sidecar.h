#pragma once

#include <memory>

#include "base/result.h"
#include "config/topology.h"
#include "dispatch/dispatcher.h"

namespace sidepost::api {

// The application's gRPC interface: the Sidecar service on `listen.grpc`, and the callback clients.
// The destructor ends every stream and call.
class Sidecar {
 public:
  // `topology` and `dispatcher` must outlive the result.
  static Result<std::unique_ptr<Sidecar>> Start(const config::Topology& topology,
                                                dispatch::Dispatcher& dispatcher);
  Sidecar() = default;
  Sidecar(const Sidecar&) = delete;
  Sidecar& operator=(const Sidecar&) = delete;
  virtual ~Sidecar() = default;

  [[nodiscard]] virtual config::Address address() const = 0;
};

}  // namespace sidepost::api
