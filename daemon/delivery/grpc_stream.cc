#include "delivery/grpc_stream.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "delivery/grpc_status.h"
#include "delivery/grpc_translation.h"
#include "telemetry/log.h"

namespace sidepost::delivery {
namespace {

constexpr std::size_t kMaxStreams = 1024;
constexpr std::uint32_t kMaxInFlight = 10'000;
constexpr std::uint32_t kMinMessageBytes = 1024;

constexpr std::size_t kArenaBytesPerDelivery = 2048;
constexpr std::size_t kMaxArenaBlockBytes = 64 << 10;

}  // namespace

// Each pending gRPC operation holds a reference to its stream.
class GrpcStreamServer::Stream final : public dispatch::DeliveryTransport,
                                       public std::enable_shared_from_this<Stream> {
 public:
  explicit Stream(GrpcStreamServer& server) : server_(server) {}

  void RequestCall() {
    done_tag_ = CreateTag(&Stream::OnDone);
    context_.AsyncNotifyWhenDone(done_tag_);
    auto* queue = server_.loop_.queue();
    server_.service_.RequestSubscribe(&context_, &stream_, queue, queue,
                                      CreateTag(&Stream::OnAccepted));
  }

  bool SendBatch(std::span<const dispatch::Delivery> deliveries) override {
    google::protobuf::ArenaOptions options;
    options.start_block_size =
        std::min(deliveries.size() * kArenaBytesPerDelivery, kMaxArenaBlockBytes);
    options.max_block_size = kMaxArenaBlockBytes;
    google::protobuf::Arena arena(options);
    auto& response = *google::protobuf::Arena::CreateMessage<v1::SubscribeResponse>(&arena);
    std::size_t batch_bytes = 0;
    for (const auto& delivery : deliveries) {
      EncodeDelivery(delivery, *response.add_deliveries());
      batch_bytes += delivery.entry->wire_bytes;
    }
    write_reservation_ = deliveries.front().send_account->Reserve(batch_bytes);
    batch_sent_at_ = Clock::now();
    WriteResponse(response);
    return false;
  }

  void CancelStalledSend(Instant threshold) override {
    if (!is_write_pending_ || batch_sent_at_ >= threshold) return;
    batch_sent_at_ = Instant::max();
    telemetry::LogWarning(
        "cancelling a Subscribe stream: its client has read nothing for ack_timeout, and other "
        "deliveries are waiting for the memory of its send buffer");
    context_.TryCancel();
  }

  // Stops deliveries, and sends `status` after the pending write, if any, has completed.
  void Close(grpc::Status status) {
    if (std::exchange(is_closing_, true)) return;
    if (handle_) server_.dispatcher_.DrainTransport(*handle_);
    final_status_ = std::move(status);
    if (!is_write_pending_) SendFinalStatus();
  }

 private:
  void* CreateTag(void (Stream::*on_complete)(bool)) {
    return server_.loop_.CreateTag(
        [self = shared_from_this(), on_complete](bool ok) { ((*self).*on_complete)(ok); });
  }

  void OnAccepted(bool ok) {
    if (!ok) {
      server_.loop_.DeleteTag(done_tag_);
      return;
    }
    server_.AcceptStreams();
    if (is_closing_) return;
    server_.open_streams_.insert(this);
    if (server_.open_streams_.size() > kMaxStreams) {
      Close({grpc::RESOURCE_EXHAUSTED,
             fmt::format("the number of open Subscribe streams exceeds the limit of {}",
                         kMaxStreams)});
      return;
    }
    stream_.Read(&request_, CreateTag(&Stream::OnRead));
  }

  void OnRead(bool ok) {
    if (!ok) {
      // Without handle_, request_ is empty, so this returns the error for a missing `open`.
      Close(handle_ ? grpc::Status::OK : ToGrpcStatus(HandleOpenRequest()));
      return;
    }
    Status status;
    if (!handle_ && !is_closing_) {
      status = HandleOpenRequest();
    } else if (request_.has_open()) {
      status =
          MakeError(ErrorKind::kInvalid, "`open` is valid only in the first request of a stream");
    }
    if (status && handle_) status = ReportOutcomes(*handle_);
    if (!status) {
      telemetry::LogWarning("closing a Subscribe stream: {}", status.error().message);
      Close(ToGrpcStatus(status));
    }
    request_.Clear();
    if (!is_closing_) stream_.Read(&request_, CreateTag(&Stream::OnRead));
  }

  Status HandleOpenRequest() {
    if (!request_.has_open()) {
      return MakeError(ErrorKind::kInvalid,
                       "the first request of a stream must set `open`, with a handler name");
    }
    const v1::Open& open = request_.open();
    if (open.max_in_flight() > kMaxInFlight) {
      return MakeError(ErrorKind::kInvalid, "max_in_flight={} exceeds the limit of {}",
                       open.max_in_flight(), kMaxInFlight);
    }
    const std::uint32_t max_message_bytes =
        open.max_message_bytes() == 0 ? kGrpcDefaultMaxMessageBytes : open.max_message_bytes();
    if (max_message_bytes < kMinMessageBytes) {
      return MakeError(ErrorKind::kInvalid, "max_message_bytes={} must be 0 or at least {}",
                       max_message_bytes, kMinMessageBytes);
    }
    const auto handler = server_.topology_.handlers.find(open.handler());
    if (handler != server_.topology_.handlers.end() && handler->second.callback) {
      return MakeError(
          ErrorKind::kConflict,
          "handler {} has `callback` set in the topology file, so it accepts no Subscribe streams",
          handler->first);
    }
    handle_ = SP_TRY(
        server_.dispatcher_.AttachTransport(open.handler(), *this,
                                            {.max_in_flight = std::max(open.max_in_flight(), 1U),
                                             .max_batch_bytes = max_message_bytes}));
    WriteResponse({});
    return {};
  }

  // Reports the outcomes of request_ up to the first invalid one, and returns that one's error.
  Status ReportOutcomes(dispatch::TransportHandle handle) {
    std::vector<dispatch::Outcome> outcomes;
    outcomes.reserve(static_cast<std::size_t>(request_.outcomes_size()));
    const Status status = [&]() -> Status {
      for (const auto& outcome : request_.outcomes()) {
        outcomes.push_back(SP_TRY(DecodeOutcome(outcome)));
      }
      return {};
    }();
    server_.dispatcher_.ReportOutcomes(handle, outcomes);
    return status;
  }

  void WriteResponse(const v1::SubscribeResponse& response) {
    is_write_pending_ = true;
    stream_.Write(response, CreateTag(&Stream::OnWritten));
  }

  void OnWritten(bool ok) {
    is_write_pending_ = false;
    write_reservation_.ShrinkTo(0);
    if (is_closing_) {
      SendFinalStatus();
    } else if (ok && handle_) {
      server_.dispatcher_.MarkWritable(*handle_);
    }
  }

  void SendFinalStatus() {
    if (is_done_) return;
    stream_.Finish(final_status_, server_.loop_.CreateTag([self = shared_from_this()](bool) {}));
  }

  // Read() fails in the same way for a half-closed and a broken stream. IsCancelled() distinguishes
  // them, and is valid only from this completion on.
  void OnDone(bool /*ok*/) {
    is_done_ = true;
    is_closing_ = true;
    server_.open_streams_.erase(this);
    if (!handle_) return;
    server_.dispatcher_.DetachTransport(*handle_, context_.IsCancelled()
                                                      ? dispatch::DisconnectReason::kAbrupt
                                                      : dispatch::DisconnectReason::kGraceful);
    handle_.reset();
  }

  GrpcStreamServer& server_;
  grpc::ServerContext context_;
  grpc::ServerAsyncReaderWriter<v1::SubscribeResponse, v1::SubscribeRequest> stream_{&context_};
  void* done_tag_ = nullptr;
  v1::SubscribeRequest request_;
  std::optional<dispatch::TransportHandle> handle_;
  std::atomic<bool> is_write_pending_ = false;  // SendBatch() sets it on any thread.
  MemoryAccount::Reservation write_reservation_;
  Instant batch_sent_at_ = Instant::max();  // Guarded by the dispatcher's mutex.
  bool is_closing_ = false;
  bool is_done_ = false;
  grpc::Status final_status_;
};

void GrpcStreamServer::AcceptStreams() { std::make_shared<Stream>(*this)->RequestCall(); }

void GrpcStreamServer::CloseStreams() {
  for (Stream* stream : open_streams_) {
    stream->Close({grpc::UNAVAILABLE, "the sidecar is shutting down"});
  }
}

}  // namespace sidepost::delivery
