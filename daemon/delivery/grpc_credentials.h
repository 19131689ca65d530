#pragma once

#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>

#include <memory>
#include <optional>

#include "base/result.h"
#include "config/topology.h"

namespace sidepost::delivery {

// Each returns mutual-TLS credentials from the files of `tls`, or insecure ones if it is unset.
Result<std::shared_ptr<grpc::ServerCredentials>> LoadServerCredentials(
    const std::optional<config::TlsSettings>& tls);
Result<std::shared_ptr<grpc::ChannelCredentials>> LoadChannelCredentials(
    const std::optional<config::TlsSettings>& tls);

}  // namespace sidepost::delivery
