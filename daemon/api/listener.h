#pragma once

#include <grpcpp/grpcpp.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "config/topology.h"

namespace sidepost::api {

inline constexpr int kMaxRequestBytes = 16 << 20;

struct Listener {
  std::unique_ptr<grpc::Server> server;
  config::Address address;  // Has the bound port, even if port 0 was requested.
};

// Returns a builder with the standard health and reflection services enabled.
grpc::ServerBuilder CreateServerBuilder();

// Starts the services registered with `builder` on `address`. Errors begin with `setting_name`. If
// `tls` is set, TCP clients must present a certificate; a Unix socket never uses TLS.
Result<Listener> StartListener(grpc::ServerBuilder& builder, std::string_view setting_name,
                               config::Address address,
                               const std::optional<config::TlsSettings>& tls);

}  // namespace sidepost::api
