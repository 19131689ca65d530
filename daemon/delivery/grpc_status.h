#pragma once

#include <grpcpp/support/status.h>

#include "base/result.h"

namespace sidepost::delivery {

grpc::Status ToGrpcStatus(const Error& error);
inline grpc::Status ToGrpcStatus(const Status& status) {
  return status ? grpc::Status::OK : ToGrpcStatus(status.error());
}

}  // namespace sidepost::delivery
