#include "delivery/grpc_status.h"

namespace sidepost::delivery {

grpc::Status ToGrpcStatus(const Error& error) {
  switch (error.kind) {
    case ErrorKind::kInvalid:
      return {grpc::INVALID_ARGUMENT, error.message};
    case ErrorKind::kNotFound:
      return {grpc::NOT_FOUND, error.message};
    case ErrorKind::kConflict:
      return {grpc::FAILED_PRECONDITION, error.message};
    case ErrorKind::kDenied:
      return {grpc::PERMISSION_DENIED, error.message};
    case ErrorKind::kUnavailable:
    case ErrorKind::kStale:
      return {grpc::UNAVAILABLE, error.message};
    default:
      return {grpc::INTERNAL, error.message};
  }
}

}  // namespace sidepost::delivery
