// A client of `Sidecar.Subscribe`, in plain types.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/record.h"
#include "support/wait.h"

namespace sidepost::test {

// A Delivery and its Message. The topic, key, payload, headers and position are the Record's.
struct Delivery : Record {
  using Time = std::chrono::sys_time<std::chrono::microseconds>;

  std::string token;
  int attempt = 0;
  Time deadline;
  bool replay = false;
  std::string id;
  std::string type;
  int version = 0;
  Time occurred_at;
  std::string correlation_id;
  std::string causation_id;
  std::string target_consumer;
  std::string traceparent;
  std::map<std::string, std::string> string_fields;  // Of the Message, by proto field name.
  std::chrono::steady_clock::time_point received_at;
};

struct SubscribeOptions {
  uint32_t max_in_flight = 1;
  uint32_t max_message_bytes = 0;
};

// A stream's final status: gRPC's name for the code, like "NOT_FOUND", and the message.
struct StreamStatus {
  std::string code;
  std::string message;
};

// One stream. Any thread may call it. Outcomes sent after its end are dropped.
class Subscriber {
 public:
  // Returns once the stream is attached or has ended.
  Subscriber(const std::string& address, const std::string& handler, SubscribeOptions options = {});
  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;
  ~Subscriber();  // Cancels the stream.

  // Throws if no delivery arrives within `timeout`.
  Delivery ReceiveDelivery(Millis timeout = kDefaultTimeout);

  // nullopt if no delivery arrives within `timeout`, or the stream has ended.
  std::optional<Delivery> TryReceiveDelivery(Millis timeout);

  // Receives `delivery_count` deliveries and acks each on arrival.
  std::vector<Delivery> ReceiveAndAck(size_t delivery_count);

  void Ack(const Delivery& delivery);
  void SendCommitted(const Delivery& delivery);
  void Nack(const Delivery& delivery, const std::string& error = "failed",
            std::optional<Millis> retry_after = std::nullopt);
  void Reject(const Delivery& delivery, const std::string& error = "rejected",
              bool is_deserialization_error = false);
  void Extend(const Delivery& delivery, Millis extension);

  // Sends an outcome that has a token and no result.
  void SendEmptyOutcome(const Delivery& delivery);

  // Closes the client's side, which releases the unsettled deliveries.
  void HalfClose();

  // Cancels the call, which the sidecar cannot distinguish from an application crash.
  void CancelStream();

  bool HasEnded() const;
  StreamStatus WaitForEnd();

 private:
  class Stream;
  std::unique_ptr<Stream> stream_;
};

// Subscribes, and passes each delivery to `callback` on a dedicated thread until the stream ends.
// `callback` must not use Catch2's assertions. If it throws, the delivery is nacked.
class BackgroundHandler {
 public:
  using Callback = std::function<void(Subscriber&, const Delivery&)>;

  // Without `callback`, it acks.
  BackgroundHandler(const std::string& address, const std::string& handler, Callback callback = {},
                    SubscribeOptions options = {.max_in_flight = 64});
  BackgroundHandler(const BackgroundHandler&) = delete;
  BackgroundHandler& operator=(const BackgroundHandler&) = delete;
  ~BackgroundHandler();  // Half-closes the stream.

  // The deliveries for which `callback` has returned, in order.
  std::vector<Delivery> ListHandled() const;
  size_t CountHandled() const;

  Subscriber& subscriber();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sidepost::test
