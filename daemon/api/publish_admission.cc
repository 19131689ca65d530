#include "api/publish_admission.h"

#include <chrono>
#include <utility>

#include "telemetry/log.h"

namespace sidepost::api {
namespace {

// While other calls wait for memory, a call is cancelled if its request takes this long to arrive.
constexpr Duration kRequestReadTimeout = std::chrono::seconds(5);

// The statement's parameters, and libpq's send buffer.
constexpr std::size_t kStatementCopyCount = 2;

}  // namespace

std::optional<PublishAdmission::Reservations> PublishAdmission::AdmitCall(
    grpc::ServerContext& context, const std::function<std::optional<std::size_t>()>& read_request) {
  const auto should_wait = [&] {
    CancelStalledReads();
    return !context.IsCancelled();
  };
  auto request = requests_.WaitAndReserve(kMaxRequestBytes, should_wait);
  if (!request) return std::nullopt;
  {
    const std::scoped_lock lock(mutex_);
    read_start_times_[&context] = Clock::now();
  }
  const std::optional<std::size_t> request_bytes = read_request();
  {
    const std::scoped_lock lock(mutex_);
    read_start_times_.erase(&context);
  }
  if (!request_bytes) return std::nullopt;
  request->ShrinkTo(*request_bytes);
  auto statement = statements_.WaitAndReserve(kStatementCopyCount * *request_bytes, should_wait);
  if (!statement) return std::nullopt;
  return Reservations{.request = std::move(*request), .statement = std::move(*statement)};
}

void PublishAdmission::CancelStalledReads() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(read_start_times_, [now = Clock::now()](const auto& item) {
    if (now - item.second < kRequestReadTimeout) return false;
    telemetry::LogWarning(
        "cancelling a Publish call: its request has not arrived within {}, and other calls are "
        "waiting for memory",
        FormatDuration(kRequestReadTimeout));
    item.first->TryCancel();
    return true;
  });
}

}  // namespace sidepost::api
