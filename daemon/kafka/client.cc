#include "kafka/client.h"

#include <fmt/core.h>
#include <syslog.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "kafka/handles.h"
#include "telemetry/log.h"

namespace sidepost::kafka {
namespace {

using ErrorText = std::array<char, 512>;

// librdkafka repeats an unchanged failure every 30 s.
constexpr Duration kRecentFailureWindow = std::chrono::seconds(60);

Properties BuildSharedDefaults(const ClientSettings& settings) {
  return {{"client.id", settings.client_id},
          {"allow.auto.create.topics", "false"},
          {"enable.metrics.push", "false"},
          {"log.connection.close", "false"},
          {"log.thread.name", "false"},
          {"reconnect.backoff.max.ms", "2000"},
          {"socket.connection.setup.timeout.ms", "10000"},
          {"socket.keepalive.enable", "true"},
          {"socket.nagle.disable", "true"}};
}

bool IsSecret(std::string_view property) {
  return property.ends_with("password") || property.ends_with("secret") ||
         property.ends_with("passphrase") || property.ends_with("key.pem") ||
         property.ends_with(".config");
}

// True for the codes that only mean that no broker was reached, without a root cause.
bool IsUnreachable(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__TRANSPORT || code == RD_KAFKA_RESP_ERR__TIMED_OUT ||
         code == RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE || code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
}

ErrorKind ToErrorKind(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
      return ErrorKind::kNotFound;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
      return ErrorKind::kDenied;
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
      return ErrorKind::kInvalid;
    default:
      return ErrorKind::kUnavailable;
  }
}

}  // namespace

Result<std::shared_ptr<Client>> Client::Open(ClientSettings settings, const Options& options) {
  auto client = std::make_shared<Client>(std::move(settings), options.owner);
  const std::array layers{BuildSharedDefaults(client->settings_), options.defaults,
                          SP_TRY(client->ReadProperties()), options.required,
                          Properties{{"bootstrap.servers", client->settings_.brokers}}};
  ConfHandle conf(rd_kafka_conf_new());
  ErrorText error{};
  for (const Properties& layer : layers) {
    for (const auto& [name, value] : layer) {
      if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), error.data(), error.size()) !=
          RD_KAFKA_CONF_OK) {
        return MakeError(ErrorKind::kInvalid, "kafka.properties.{}: {}", name,
                         client->Redact(error.data()));
      }
    }
  }
  rd_kafka_conf_set_opaque(conf.get(), client.get());
  rd_kafka_conf_set_log_cb(conf.get(), OnLog);
  rd_kafka_conf_set_error_cb(conf.get(), OnError);
  if (options.configure) {
    options.configure(conf.get());
  }

  client->handle_ = rd_kafka_new(options.type, conf.get(), error.data(), error.size());
  if (client->handle_ == nullptr) {
    return MakeError(ErrorKind::kInvalid, "kafka.properties: {}", client->Redact(error.data()));
  }
  std::ignore = conf.release();  // The instance owns it now.
  return client;
}

Client::Client(ClientSettings settings, void* owner)
    : settings_(std::move(settings)), owner_(owner) {}

Client::~Client() {
  if (handle_ != nullptr) {
    rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
  }
}

Error Client::BuildError(std::string_view operation, rd_kafka_resp_err_t code) const {
  std::string cause = rd_kafka_err2str(code);
  if (IsUnreachable(code)) {
    cause = GetRecentFailure().value_or(fmt::format("no answer from {}", settings_.brokers));
  }
  return {.kind = ToErrorKind(code), .message = fmt::format("cannot {}: {}", operation, cause)};
}

std::optional<std::string> Client::GetRecentFailure() const {
  const std::scoped_lock lock(mutex_);
  if (last_failure_.empty() || Clock::now() - last_failure_time_ > kRecentFailureWindow) {
    return std::nullopt;
  }
  return last_failure_;
}

void Client::PollAndRefreshCredentials() {
  if (owner_ == nullptr) rd_kafka_poll(handle_, 0);
  if (GetRecentFailure()) RefreshCredentials();
}

std::optional<std::string> Client::GetFatalError() const {
  ErrorText error{};
  if (rd_kafka_fatal_error(handle_, error.data(), error.size()) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    return std::nullopt;
  }
  return Redact(error.data());
}

void Client::OnLog(const rd_kafka_t* handle, int level, const char* facility, const char* text) {
  auto& client = *static_cast<Client*>(rd_kafka_opaque(handle));
  const std::string_view facility_name = facility;
  if (level <= LOG_WARNING &&
      (facility_name == "FAIL" || facility_name == "OIDC" || facility_name == "JWT")) {
    client.RecordFailure(text);
  } else if (level <= LOG_WARNING &&
             facility_name != "CONFWARN") {  // Both client types share kafka.properties.
    telemetry::LogWarning("kafka: {}", client.Redact(text));
  } else {
    telemetry::LogDebug("kafka: {}", client.Redact(text));
  }
}

void Client::OnError(rd_kafka_t* /*handle*/, int code, const char* text, void* opaque) {
  auto& client = *static_cast<Client*>(opaque);
  if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION) {
    client.RecordFailure(text);
    client.RefreshCredentials();
  }
}

Result<Properties> Client::ReadProperties() {
  Properties properties = SP_TRY(settings_.read_properties());
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, value] : properties) {
    if (IsSecret(name) && !value.empty() && std::ranges::count(secrets_, value) == 0) {
      secrets_.push_back(value);
    }
  }
  return properties;
}

void Client::RefreshCredentials() {
  const auto properties = ReadProperties();
  if (!properties) {
    telemetry::LogWarning("kafka: {}", properties.error().message);
    return;
  }
  const auto user = properties->find("sasl.username");
  const auto password = properties->find("sasl.password");
  if (user != properties->end() && password != properties->end()) {
    const ErrorHandle unused(
        rd_kafka_sasl_set_credentials(handle_, user->second.c_str(), password->second.c_str()));
  }
}

void Client::RecordFailure(std::string_view text) {
  if (text.contains(rd_kafka_err2str(RD_KAFKA_RESP_ERR__DESTROY)))
    return;  // Expected during shutdown.
  // Strips the trailing elapsed time, which would defeat deduplication.
  const std::string failure = Redact(text.substr(0, text.rfind(" (after ")));
  {
    const std::scoped_lock lock(mutex_);
    last_failure_time_ = Clock::now();
    if (std::exchange(last_failure_, failure) == failure) {
      return;
    }
  }
  telemetry::LogWarning("kafka: {}", failure);
}

std::string Client::Redact(std::string_view text) const {
  constexpr std::string_view kMask = "[redacted]";
  std::string redacted(text);
  const std::scoped_lock lock(mutex_);
  for (const std::string& secret : secrets_) {
    for (auto position = redacted.find(secret); position != std::string::npos;
         position = redacted.find(secret, position + kMask.size())) {
      redacted.replace(position, secret.size(), kMask);
    }
  }
  return redacted;
}

}  // namespace sidepost::kafka
