// Internal to kafka/.
#pragma once

#include <librdkafka/rdkafka.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "kafka/settings.h"

namespace sidepost::kafka {

// Thread-safe owner of the librdkafka instance behind a Producer, Consumer or Admin. librdkafka
// fails a call with "timed out" and reports the root cause, such as a wrong password, only to its
// log callback. Client adds that cause to the returned error, and redacts secrets from both.
class Client {
 public:
  struct Options {
    rd_kafka_type_t type = RD_KAFKA_PRODUCER;
    Properties defaults{};  // Overridden by kafka.properties.
    Properties required{};  // Override kafka.properties.
    // Installs callbacks. It must not set the opaque pointer, which GetOwner() maps to `owner`.
    std::function<void(rd_kafka_conf_t*)> configure{};
    void* owner = nullptr;  // The object that polls the instance, if any.
  };

  // Does not block on a broker. Returns kInvalid for an invalid property or certificate file.
  static Result<std::shared_ptr<Client>> Open(ClientSettings settings, const Options& options);

  Client(ClientSettings settings, void* owner);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();  // Skips the consumer close, which can block if the coordinator is unreachable.

  template <typename T>
  static T& GetOwner(void* opaque) {
    return *static_cast<T*>(static_cast<Client*>(opaque)->owner_);
  }

  [[nodiscard]] rd_kafka_t* handle() const { return handle_; }

  // Builds the error for `operation` failing with `code`, for example "cannot describe topics: SASL
  // authentication error: ...".
  [[nodiscard]] Error BuildError(std::string_view operation, rd_kafka_resp_err_t code) const;

  // Returns the last connection failure, if it occurred within the last 60 s.
  [[nodiscard]] std::optional<std::string> GetRecentFailure() const;

  // Call periodically. Reloads the SASL credentials after a recent failure, and polls the instance
  // if it has no `owner`.
  void PollAndRefreshCredentials();

  // The id of the broker that last responded to an admin request, or -1.
  [[nodiscard]] std::atomic<std::int32_t>& last_responding_broker() {
    return last_responding_broker_;
  }

  // Returns librdkafka's fatal error, if any. After one, the client must be replaced.
  [[nodiscard]] std::optional<std::string> GetFatalError() const;

 private:
  static void OnLog(const rd_kafka_t* handle, int level, const char* facility, const char* text);
  // Called only from a poll of the instance.
  static void OnError(rd_kafka_t* handle, int code, const char* text, void* opaque);

  Result<Properties> ReadProperties();
  void RefreshCredentials();
  void RecordFailure(std::string_view text);
  [[nodiscard]] std::string Redact(std::string_view text) const;

  const ClientSettings settings_;
  void* const owner_;
  rd_kafka_t* handle_ = nullptr;
  std::atomic<std::int32_t> last_responding_broker_ = -1;

  mutable std::mutex mutex_;
  std::vector<std::string> secrets_;
  std::string last_failure_;
  Instant last_failure_time_;
};

}  // namespace sidepost::kafka
