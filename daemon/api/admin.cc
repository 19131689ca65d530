#include "api/admin.h"

#include <chrono>
#include <semaphore>
#include <span>

#include "api/listener.h"
#include "base/text.h"
#include "base/time.h"
#include "delivery/grpc_status.h"
#include "operation_table/operation_table.h"
#include "operations/session.h"
#include "sidepost/v1/admin.grpc.pb.h"

namespace sidepost::api {
namespace {

// Each call opens a Postgres connection. A call above this limit waits up to kCallSlotTimeout.
constexpr int kMaxAdminCalls = 4;
constexpr std::chrono::seconds kCallSlotTimeout{2};

// Returns the identity in the client's certificate, or its peer address if it has none.
std::string GetCallerName(const grpc::ServerContext& context) {
  const auto auth_context = context.auth_context();
  const auto names =
      auth_context ? auth_context->GetPeerIdentity() : std::vector<grpc::string_ref>();
  return ToPrintable(names.empty() ? context.peer() : std::string(names[0].data(), names[0].size()),
                     200);
}

class AdminServer final : public Admin, public v1::Admin::Service {
 public:
  explicit AdminServer(const config::Topology& topology) : topology_(topology) {}
  ~AdminServer() override {
    if (listener_.server) listener_.server->Shutdown(std::chrono::system_clock::now());
  }

  sidepost::Status StartListening() {
    grpc::ServerBuilder builder = CreateServerBuilder();
    builder.RegisterService(this);
    listener_ = SP_TRY(
        StartListener(builder, "listen.admin", *topology_.listen.admin, topology_.listen.tls));
    return {};
  }

  [[nodiscard]] const config::Address& address() const override { return listener_.address; }

 private:
  template <typename Function, typename Request, typename Response>
  grpc::Status ServeCall(
      Function* function,
      // NOLINTNEXTLINE(performance-unnecessary-value-param): intent.by is set below.
      const grpc::ServerContext& context, Request request, Response& response) {
    if constexpr (requires { request.intent(); }) {
      if (request.intent().by().empty()) request.mutable_intent()->set_by(GetCallerName(context));
    }
    if (!call_slots_.try_acquire_for(kCallSlotTimeout)) {
      return {grpc::StatusCode::RESOURCE_EXHAUSTED,
              fmt::format("timed out after {} waiting for other Admin calls (limit: {} concurrent "
                          "calls); retry later",
                          FormatDuration(kCallSlotTimeout), kMaxAdminCalls)};
    }
    operations::Session session(topology_);
    Result<Response> result =
        operation_table::RunOperation(function, std::span(&session, 1), request);
    call_slots_.release();
    if (!result) return delivery::ToGrpcStatus(result.error());
    response = *std::move(result);
    return grpc::Status::OK;
  }

#define SIDEPOST_DEFINE_RPC(rpc_name, console_path, Request, Response, function)  \
  grpc::Status rpc_name(grpc::ServerContext* context, const v1::Request* request, \
                        v1::Response* response) override {                        \
    return ServeCall(function, *context, *request, *response);                    \
  }
  SIDEPOST_FOR_EACH_OPERATION(SIDEPOST_DEFINE_RPC)
#undef SIDEPOST_DEFINE_RPC

  const config::Topology& topology_;
  std::counting_semaphore<kMaxAdminCalls> call_slots_{kMaxAdminCalls};
  Listener listener_;
};

}  // namespace

Result<std::unique_ptr<Admin>> Admin::Start(const config::Topology& topology) {
  auto server = std::make_unique<AdminServer>(topology);
  SP_TRY(server->StartListening());
  return server;
}

}  // namespace sidepost::api
