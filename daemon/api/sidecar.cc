#include "api/sidecar.h"

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "api/listener.h"
#include "api/publish_admission.h"
#include "api/publisher.h"
#include "delivery/event_loop.h"
#include "delivery/grpc_callback.h"
#include "delivery/grpc_status.h"
#include "delivery/grpc_stream.h"
#include "outbox/event_batch.h"

namespace sidepost::api {
namespace {

// How long a shutdown waits for pending Publish calls and for the streams' final statuses.
constexpr Duration kShutdownGracePeriod = std::chrono::milliseconds(500);

// The streamed form of a unary method is the same on the wire, and reads the request only on
// demand.
using SidecarService =
    v1::Sidecar::WithStreamedUnaryMethod_Publish<delivery::AsyncSubscribeService>;

class SidecarServer final : public Sidecar, SidecarService {
 public:
  explicit SidecarServer(const config::Topology& topology) : publisher_(topology) {}
  SidecarServer(const SidecarServer&) = delete;
  SidecarServer& operator=(const SidecarServer&) = delete;

  ~SidecarServer() override {
    if (!loop_) return;
    loop_->ScheduleTask({}, [this] {
      if (stream_server_) stream_server_->CloseStreams();
      for (const auto& callback : callbacks_) callback->Close();
    });
    listener_.server->Shutdown(std::chrono::system_clock::now() + kShutdownGracePeriod);
    loop_->Stop();
    listener_.server.reset();
  }

  Status StartServing(const config::Topology& topology, dispatch::Dispatcher& dispatcher) {
    for (const auto& [name, settings] : topology.handlers) {
      if (!settings.callback) continue;
      callbacks_.push_back(SP_TRY(delivery::GrpcCallback::Create(name, settings, dispatcher)));
    }
    grpc::ServerBuilder builder = CreateServerBuilder();
    builder.RegisterService(this);
    // Bandwidth probing would widen the flow-control window of each waiting Publish to megabytes.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    auto queue = builder.AddCompletionQueue();
    listener_ =
        SP_TRY(StartListener(builder, "listen.grpc", topology.listen.grpc, topology.listen.tls));
    delivery::EventLoop& loop = loop_.emplace(std::move(queue));
    stream_server_
        .emplace(static_cast<delivery::AsyncSubscribeService&>(*this), loop, dispatcher, topology)
        .AcceptStreams();
    loop.ScheduleTask({}, [this, &loop] {
      for (const auto& callback : callbacks_) callback->Start(loop);
    });
    return {};
  }

  [[nodiscard]] config::Address address() const override { return listener_.address; }

 private:
  grpc::Status StreamedPublish(
      grpc::ServerContext* context,
      grpc::ServerUnaryStreamer<v1::PublishRequest, v1::PublishResponse>* stream) override {
    std::optional<PublishAdmission::Reservations> reservations;  // Destroyed after `request`.
    v1::PublishRequest request;
    reservations = admission_.AdmitCall(*context, [&]() -> std::optional<std::size_t> {
      if (!stream->Read(&request)) return std::nullopt;
      return request.ByteSizeLong();
    });
    if (!reservations) return {grpc::INTERNAL, "the call has no valid PublishRequest"};
    v1::PublishResponse response;
    const Status status = publisher_.Publish(request, response);
    if (status) stream->WriteLast(response, grpc::WriteOptions());
    if (!status && outbox::IsDuplicateIdError(status.error())) {
      return {grpc::ALREADY_EXISTS,
              "an event id is already in the outbox, or repeated in the request; no events were "
              "stored"};
    }
    return delivery::ToGrpcStatus(status);
  }

  PublishAdmission admission_;
  Publisher publisher_;
  Listener listener_;
  std::optional<delivery::EventLoop> loop_;
  std::optional<delivery::GrpcStreamServer> stream_server_;
  std::vector<std::unique_ptr<delivery::GrpcCallback>> callbacks_;
};

}  // namespace

Result<std::unique_ptr<Sidecar>> Sidecar::Start(const config::Topology& topology,
                                                dispatch::Dispatcher& dispatcher) {
  auto server = std::make_unique<SidecarServer>(topology);
  SP_TRY(server->StartServing(topology, dispatcher));
  return server;
}

}  // namespace sidepost::api
