#include "support/subscriber.h"

#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <absl/status/status.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

#include "sidepost/v1/sidecar.grpc.pb.h"

namespace sidepost::test {
namespace {

Delivery::Time ToTimePoint(const google::protobuf::Timestamp& time) {
  return Delivery::Time(std::chrono::seconds(time.seconds()) +
                        std::chrono::microseconds(time.nanos() / 1000));
}

void SetDuration(google::protobuf::Duration& result, Millis duration) {
  result.set_seconds(duration / 1s);
  result.set_nanos(static_cast<int32_t>(std::chrono::nanoseconds(duration % 1s).count()));
}

Delivery ToDelivery(const v1::Delivery& proto) {
  const v1::Message& message = proto.message();
  Delivery result;
  result.token = proto.token();
  result.attempt = static_cast<int>(proto.attempt());
  result.deadline = ToTimePoint(proto.deadline());
  result.replay = proto.replay();
  result.id = message.id();
  result.type = message.type();
  result.version = message.version();
  result.topic = message.topic();
  result.partition = message.partition();
  result.offset = message.offset();
  if (message.has_key()) result.key = message.key();
  if (message.has_payload()) result.payload = message.payload();
  for (const auto& header : message.headers()) {
    result.headers.push_back({header.name(), header.has_value() ? Bytes(header.value()) : Bytes()});
  }
  result.occurred_at = ToTimePoint(message.occurred_at());
  result.correlation_id = message.correlation_id();
  result.causation_id = message.causation_id();
  result.target_consumer = message.target_consumer();
  result.traceparent = message.traceparent();
  for (int i = 0; i < v1::Message::descriptor()->field_count(); ++i) {
    const auto* field = v1::Message::descriptor()->field(i);
    if (field->type() != google::protobuf::FieldDescriptor::TYPE_STRING) continue;
    result.string_fields[field->name()] = v1::Message::GetReflection()->GetString(message, field);
  }
  result.received_at = std::chrono::steady_clock::now();
  return result;
}

std::shared_ptr<grpc::Channel> CreatePrivateChannel(const std::string& address,
                                                    uint32_t max_message_bytes) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (max_message_bytes > 0)
    arguments.SetMaxReceiveMessageSize(static_cast<int>(max_message_bytes));
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

}  // namespace

class Subscriber::Stream {
 public:
  Stream(const std::string& address, const std::string& handler, SubscribeOptions options)
      : stub_(CreatePrivateChannel(address, options.max_message_bytes)),
        call_(stub_.Subscribe(&context_)) {
    v1::SubscribeRequest request;
    request.mutable_open()->set_handler(handler);
    request.mutable_open()->set_max_in_flight(options.max_in_flight);
    request.mutable_open()->set_max_message_bytes(options.max_message_bytes);
    call_->Write(request);
    reader_ = std::jthread([this] { ReadToEnd(); });
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { CancelStream(); }

  bool WaitForFirstResponse() {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, kDefaultTimeout, [&] { return is_attached_ || status_; });
  }

  std::optional<Delivery> PopDelivery(Millis timeout) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeout, [&] { return !deliveries_.empty() || status_; });
    if (deliveries_.empty()) return std::nullopt;
    Delivery delivery = std::move(deliveries_.front());
    deliveries_.pop_front();
    return delivery;
  }

  std::optional<StreamStatus> WaitForStatus(Millis timeout) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeout, [&] { return status_.has_value(); });
    return status_;
  }

  void SendOutcome(const Delivery& delivery, const std::function<void(v1::Outcome&)>& set_result) {
    v1::SubscribeRequest request;
    v1::Outcome& outcome = *request.add_outcomes();
    outcome.set_token(delivery.token);
    set_result(outcome);
    const std::scoped_lock lock(write_mutex_);
    if (is_writable_) call_->Write(request);
  }

  void HalfClose() {
    const std::scoped_lock lock(write_mutex_);
    if (std::exchange(is_writable_, false)) call_->WritesDone();
  }

  void CancelStream() { context_.TryCancel(); }

 private:
  void ReadToEnd() {
    for (v1::SubscribeResponse response; call_->Read(&response); changed_.notify_all()) {
      const std::scoped_lock lock(mutex_);
      is_attached_ = true;
      for (const auto& delivery : response.deliveries())
        deliveries_.push_back(ToDelivery(delivery));
    }
    const std::scoped_lock lock(write_mutex_, mutex_);
    is_writable_ = false;
    const grpc::Status status = call_->Finish();
    status_ = {absl::StatusCodeToString(static_cast<absl::StatusCode>(status.error_code())),
               status.error_message()};
    changed_.notify_all();
  }

  grpc::ClientContext context_;
  v1::Sidecar::Stub stub_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::SubscribeRequest, v1::SubscribeResponse>> call_;

  std::mutex write_mutex_;
  bool is_writable_ = true;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_attached_ = false;
  std::deque<Delivery> deliveries_;
  std::optional<StreamStatus> status_;

  std::jthread reader_;
};

Subscriber::Subscriber(const std::string& address, const std::string& handler,
                       SubscribeOptions options)
    : stream_(std::make_unique<Stream>(address, handler, options)) {
  if (!stream_->WaitForFirstResponse())
    throw std::runtime_error("timed out waiting for the first response to Subscribe");
}

Subscriber::~Subscriber() = default;

Delivery Subscriber::ReceiveDelivery(Millis timeout) {
  if (auto delivery = TryReceiveDelivery(timeout)) return *std::move(delivery);
  if (const auto status = stream_->WaitForStatus(0ms)) {
    throw std::runtime_error("the stream ended with " + status->code + ": " + status->message);
  }
  throw std::runtime_error("timed out waiting for a delivery");
}

std::optional<Delivery> Subscriber::TryReceiveDelivery(Millis timeout) {
  return stream_->PopDelivery(timeout);
}

std::vector<Delivery> Subscriber::ReceiveAndAck(size_t delivery_count) {
  std::vector<Delivery> deliveries;
  while (deliveries.size() < delivery_count) Ack(deliveries.emplace_back(ReceiveDelivery()));
  return deliveries;
}

void Subscriber::Ack(const Delivery& delivery) {
  stream_->SendOutcome(delivery, [](v1::Outcome& outcome) { outcome.mutable_ack(); });
}

void Subscriber::SendCommitted(const Delivery& delivery) {
  stream_->SendOutcome(delivery, [](v1::Outcome& outcome) { outcome.mutable_committed(); });
}

void Subscriber::Nack(const Delivery& delivery, const std::string& error,
                      std::optional<Millis> retry_after) {
  stream_->SendOutcome(delivery, [&](v1::Outcome& outcome) {
    outcome.mutable_nack()->set_error(error);
    if (retry_after) SetDuration(*outcome.mutable_nack()->mutable_retry_after(), *retry_after);
  });
}

void Subscriber::Reject(const Delivery& delivery, const std::string& error,
                        bool is_deserialization_error) {
  stream_->SendOutcome(delivery, [&](v1::Outcome& outcome) {
    outcome.mutable_reject()->set_error(error);
    if (is_deserialization_error) {
      outcome.mutable_reject()->set_reason(v1::REJECT_REASON_DESERIALIZATION_ERROR);
    }
  });
}

void Subscriber::Extend(const Delivery& delivery, Millis extension) {
  stream_->SendOutcome(delivery, [&](v1::Outcome& outcome) {
    SetDuration(*outcome.mutable_extend()->mutable_by(), extension);
  });
}

void Subscriber::SendEmptyOutcome(const Delivery& delivery) {
  stream_->SendOutcome(delivery, [](v1::Outcome&) {});
}

void Subscriber::HalfClose() { stream_->HalfClose(); }

void Subscriber::CancelStream() { stream_->CancelStream(); }

bool Subscriber::HasEnded() const { return stream_->WaitForStatus(0ms).has_value(); }

StreamStatus Subscriber::WaitForEnd() {
  if (auto status = stream_->WaitForStatus(kDefaultTimeout)) return *std::move(status);
  throw std::runtime_error("timed out waiting for the stream to end");
}

struct BackgroundHandler::State {
  State(const std::string& address, const std::string& handler, SubscribeOptions options)
      : subscriber(address, handler, options) {}

  void ProcessDeliveries(const std::stop_token& stop, const Callback& callback) {
    while (!stop.stop_requested() && !subscriber.HasEnded()) {
      auto delivery = subscriber.TryReceiveDelivery(20ms);
      if (!delivery) continue;
      try {
        callback(subscriber, *delivery);
      } catch (const std::exception& error) {
        subscriber.Nack(*delivery, error.what());
        continue;
      }
      const std::scoped_lock lock(mutex);
      handled.push_back(*std::move(delivery));
    }
  }

  Subscriber subscriber;
  std::mutex mutex;
  std::vector<Delivery> handled;
  std::jthread thread;
};

BackgroundHandler::BackgroundHandler(const std::string& address, const std::string& handler,
                                     Callback callback, SubscribeOptions options)
    : state_(std::make_unique<State>(address, handler, options)) {
  if (!callback) callback = &Subscriber::Ack;
  state_->thread =
      std::jthread([state = state_.get(), callback = std::move(callback)](
                       const std::stop_token& stop) { state->ProcessDeliveries(stop, callback); });
}

BackgroundHandler::~BackgroundHandler() {
  state_->thread = {};
  state_->subscriber.HalfClose();
  // An immediate cancellation could arrive before the half-close. The wait is bounded because a
  // frozen sidecar never responds.
  std::ignore = TryWaitUntil([&] { return state_->subscriber.HasEnded(); }, 2s);
}

std::vector<Delivery> BackgroundHandler::ListHandled() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->handled;
}

size_t BackgroundHandler::CountHandled() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->handled.size();
}

Subscriber& BackgroundHandler::subscriber() { return state_->subscriber; }

}  // namespace sidepost::test
