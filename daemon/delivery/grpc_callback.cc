#include "delivery/grpc_callback.h"

#include <absl/status/status.h>
#include <fmt/core.h>
#include <grpcpp/grpcpp.h>

#include <utility>

#include "base/text.h"
#include "delivery/callback_session.h"
#include "delivery/grpc_credentials.h"
#include "delivery/grpc_translation.h"
#include "telemetry/log.h"

namespace sidepost::delivery {

// The state of one asynchronous Handler.Handle call.
struct HandleCall {
  std::int64_t nonce = 0;
  std::size_t request_bytes = 0;
  MemoryAccount::Reservation reservation;  // gRPC keeps the request until the call ends.
  Instant deadline;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncResponseReader<v1::Outcome>> reader;
  v1::Outcome response;
  grpc::Status status;
};

namespace {

// NotifyOnStateChange() cannot be cancelled, so this is also its maximum delay of a shutdown.
constexpr Duration kChannelWatchTimeout = std::chrono::milliseconds(250);

// When a connection breaks, its calls fail before the channel leaves READY. A call that ends with
// UNAVAILABLE or CANCELLED is therefore classified only after this delay.
constexpr Duration kDisconnectDetectionDelay = std::chrono::milliseconds(50);

// The application's gRPC library enforces the same deadline, and may round it down by this much.
constexpr Duration kCallDeadlineTolerance = std::chrono::milliseconds(5);

// For a call whose status is the application's, as opposed to a connection failure.
CallResult DecodeCallResult(const HandleCall& call) {
  if (call.status.ok()) {
    auto outcome = DecodeOutcome(call.response);
    if (!outcome) return CallFailure{.error = std::move(outcome.error().message)};
    return std::move(*outcome);
  }
  const grpc::StatusCode code = call.status.error_code();
  const bool is_too_large =
      code == grpc::RESOURCE_EXHAUSTED && call.request_bytes > kGrpcDefaultMaxMessageBytes;
  // absl::StatusCode has the same values as grpc::StatusCode.
  return CallFailure{
      .kind =
          is_too_large ? CallFailure::Kind::kMessageTooLarge : CallFailure::Kind::kApplicationError,
      .error = fmt::format(
          "{}: {}{}", absl::StatusCodeToString(static_cast<absl::StatusCode>(code)),
          call.status.error_message(),
          code == grpc::UNIMPLEMENTED ? " (does the callback address serve sidepost.v1.Handler?)"
                                      : "")};
}

}  // namespace

// Each pending call holds a reference to its session.
class GrpcCallback::Session final : public CallbackSession,
                                    public std::enable_shared_from_this<Session> {
 public:
  explicit Session(GrpcCallback& owner) : CallbackSession(owner.dispatcher_), owner_(owner) {}

 private:
  void StartCall(const dispatch::Delivery& delivery) override {
    request_.Clear();
    EncodeDelivery(delivery, request_);
    auto call = std::make_shared<HandleCall>();
    call->nonce = delivery.entry->attempt.nonce;
    call->request_bytes = delivery.entry->wire_bytes;
    call->reservation = delivery.send_account->Reserve(call->request_bytes);
    call->deadline = Clock::now() + (delivery.deadline - GetWallTime());
    call->context.set_deadline(std::chrono::system_clock::time_point(delivery.deadline));
    call->context.AddMetadata("sidepost-handler", owner_.handler_name_);
    {
      const std::scoped_lock lock(owner_.mutex_);
      owner_.pending_calls_.insert(&call->context);
    }
    call->reader = owner_.stub_->AsyncHandle(&call->context, request_, owner_.loop_->queue());
    call->reader->Finish(&call->response, &call->status,
                         owner_.loop_->CreateTag([self = shared_from_this(), call](bool) {
                           self->OnCallFinished(call);
                         }));
    if (call->request_bytes > kMaxRetainedRequestBytes) v1::Delivery().Swap(&request_);
  }

  void OnCallFinished(const std::shared_ptr<HandleCall>& call) {
    {
      const std::scoped_lock lock(owner_.mutex_);
      owner_.pending_calls_.erase(&call->context);
    }
    call->reservation.ShrinkTo(0);
    const grpc::StatusCode code = call->status.error_code();
    if (code != grpc::OK && Clock::now() + kCallDeadlineTolerance >= call->deadline) {
      EndCall(call->nonce, CallFailure{.kind = CallFailure::Kind::kDeadlineExceeded});
      return;
    }
    if (code != grpc::UNAVAILABLE && code != grpc::CANCELLED) {
      EndCall(call->nonce, DecodeCallResult(*call));
      return;
    }
    owner_.loop_->ScheduleTask(kDisconnectDetectionDelay, [self = shared_from_this(), call] {
      self->EndCall(call->nonce, self->ClassifyUnavailableCall(*call));
    });
  }

  // The session is draining if and only if its channel has left READY or was closed.
  [[nodiscard]] CallResult ClassifyUnavailableCall(const HandleCall& call) const {
    if (!is_draining()) return DecodeCallResult(call);
    return CallFailure{.kind = call.status.error_message().starts_with("failed to connect")
                                   ? CallFailure::Kind::kConnectFailed
                                   : CallFailure::Kind::kConnectionLost};
  }

  // request_ keeps its buffers for the next call, unless the request was larger than this.
  static constexpr std::size_t kMaxRetainedRequestBytes = 64 << 10;

  GrpcCallback& owner_;
  v1::Delivery request_;  // Guarded by the dispatcher's mutex.
};

Result<std::unique_ptr<GrpcCallback>> GrpcCallback::Create(const std::string& handler_name,
                                                           const config::HandlerSettings& settings,
                                                           dispatch::Dispatcher& dispatcher) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  const auto credentials = SP_TRY(LoadChannelCredentials(settings.callback_tls));
  return std::make_unique<GrpcCallback>(
      handler_name, settings, dispatcher,
      grpc::CreateCustomChannel(settings.callback.value_or(config::Address()).ToString(),
                                credentials, arguments));
}

GrpcCallback::GrpcCallback(std::string handler_name, const config::HandlerSettings& settings,
                           dispatch::Dispatcher& dispatcher,
                           const std::shared_ptr<grpc::Channel>& channel)
    : handler_name_(std::move(handler_name)),
      settings_(settings),
      dispatcher_(dispatcher),
      channel_(channel),
      stub_(v1::Handler::NewStub(channel)) {}

void GrpcCallback::Start(EventLoop& loop) {
  loop_ = &loop;
  WatchChannelState();
}

void GrpcCallback::WatchChannelState() {
  if (is_closed_) return;
  const grpc_connectivity_state state = channel_->GetState(/*try_to_connect=*/true);
  if (state != GRPC_CHANNEL_READY) {
    if (session_) std::exchange(session_, nullptr)->Drain();
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE && !std::exchange(has_logged_unreachable_, true)) {
      telemetry::LogWarning("handler {}: cannot connect to callback={}; messages stay queued",
                            handler_name_, ToPrintable(settings_.callback->ToString()));
    }
  } else if (!session_) {
    session_ = std::make_shared<Session>(*this);
    if (!session_->Attach(handler_name_, settings_)) session_.reset();
    if (std::exchange(has_logged_unreachable_, false)) {
      telemetry::LogInfo("handler {}: callback connected", handler_name_);
    }
  }
  channel_->NotifyOnStateChange(state, std::chrono::system_clock::now() + kChannelWatchTimeout,
                                loop_->queue(),
                                loop_->CreateTag([this](bool) { WatchChannelState(); }));
}

void GrpcCallback::Close() {
  is_closed_ = true;
  if (session_) std::exchange(session_, nullptr)->Drain();
  const std::scoped_lock lock(mutex_);
  for (grpc::ClientContext* context : pending_calls_) context->TryCancel();
}

}  // namespace sidepost::delivery
