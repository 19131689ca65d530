#pragma once

#include <grpcpp/server_context.h>

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "api/listener.h"
#include "base/memory_budget.h"
#include "base/time.h"

namespace sidepost::api {

// Keeps concurrent Publish calls within memory_budget::kPublish. A call that has to wait is not
// read, so HTTP/2 flow control leaves its request in the client. Thread-safe.
class PublishAdmission {
 public:
  // Must be kept until the call has ended.
  struct Reservations {
    MemoryAccount::Reservation request;
    MemoryAccount::Reservation statement;
  };

  // Waits for memory, then calls `read_request`, which returns the request's size or std::nullopt.
  // Returns std::nullopt if that fails or the call is cancelled.
  std::optional<Reservations> AdmitCall(
      grpc::ServerContext& context,
      const std::function<std::optional<std::size_t>()>& read_request);

 private:
  // A request's size is unknown until it is read, so two reads run at a time beside small requests.
  static constexpr std::size_t kMaxRequestsBytes =
      2 * std::size_t{kMaxRequestBytes} + 4 * kMebibyte;

  void CancelStalledReads();

  MemoryAccount requests_{kMaxRequestsBytes};
  MemoryAccount statements_{memory_budget::kPublish - kMaxRequestsBytes};

  std::mutex mutex_;  // Guards read_start_times_.
  std::map<grpc::ServerContext*, Instant> read_start_times_;
};

}  // namespace sidepost::api
