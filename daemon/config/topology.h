#pragma once

// The topology file as plain values. The initializers here are the documented defaults.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/retry_policy.h"
#include "base/time.h"
#include "config/setting.h"
#include "telemetry/settings.h"

namespace sidepost::config {

enum class Format : std::uint8_t { kNative, kCloudEvents, kDebezium, kCap, kIronAlpine };
enum class Partitioner : std::uint8_t { kMurmur2, kCrc32, kFnv1a };
enum class IdConflictPolicy : std::uint8_t { kDeadLetter, kDrop };
enum class Ordering : std::uint8_t { kKey, kNone };
enum class StartFrom : std::uint8_t { kEarliest, kLatest };

// Conversions between enumerators and their names in the topology file.
std::string_view GetName(Format format);
std::string_view GetName(Partitioner partitioner);
std::string_view GetName(IdConflictPolicy policy);
std::string_view GetName(Ordering ordering);
std::string_view GetName(StartFrom start_from);
Result<Format> ParseFormat(std::string_view name);
Result<Partitioner> ParsePartitioner(std::string_view name);
Result<IdConflictPolicy> ParseIdConflictPolicy(std::string_view name);
Result<Ordering> ParseOrdering(std::string_view name);
Result<StartFrom> ParseStartFrom(std::string_view name);

template <typename T>
using NameMap = std::map<std::string, T, std::less<>>;

// `host:port` or `unix:/path`.
struct Address {
  std::string host{};       // An IPv6 address is stored without brackets.
  std::uint16_t port = 0;   // For a listener, 0 binds an ephemeral port.
  std::string unix_path{};  // If set, host and port are unset.

  static Result<Address> Parse(std::string_view text);
  [[nodiscard]] std::string ToString() const;  // In gRPC's target syntax.
  [[nodiscard]] bool IsLocal() const;          // Loopback or a Unix socket.
  bool operator==(const Address&) const = default;
};

struct PostgresSettings {
  Setting url;  // Call url.Read() for each connection attempt.
  std::string schema = "sidepost";
  bool migrate = true;

  bool operator==(const PostgresSettings&) const = default;
};

struct KafkaSettings {
  std::string brokers;  // Comma-separated.
  std::string group;    // Load() defaults it to the service.
  bool create_topics = true;
  StartFrom start_from = StartFrom::kEarliest;
  NameMap<Setting> properties;

  // Returns the current values of `properties`. Call it for each new client.
  [[nodiscard]] Result<std::map<std::string, std::string>> ReadProperties() const;

  bool operator==(const KafkaSettings&) const = default;
};

// Paths of the PEM files for mutual TLS: the local certificate and private key, and the CA that
// verifies the peer.
struct TlsSettings {
  std::string cert_file;
  std::string key_file;
  std::string ca_file;

  bool operator==(const TlsSettings&) const = default;
};

struct ListenSettings {
  Address grpc{.host = "127.0.0.1", .port = 7420};
  Address http{.host = "0.0.0.0", .port = 9420};  // Never a Unix socket.
  std::optional<Address> admin;
  // Applies to `grpc` and `admin` unless they are Unix sockets; clients must present a certificate.
  // Load() requires it if either has a non-loopback address.
  std::optional<TlsSettings> tls;

  bool operator==(const ListenSettings&) const = default;
};

inline constexpr int kDefaultPartitions = 3;

struct TopicSettings {
  std::optional<int> partitions;          // Unset: Sidepost creates it with kDefaultPartitions.
  std::optional<int> replication_factor;  // Unset: the broker's default.
  Format format = Format::kNative;
  Partitioner partitioner = Partitioner::kMurmur2;
  std::string id_header;    // Empty: the format's default header.
  std::string type_header;  // Empty: the format's default header.
  IdConflictPolicy id_conflict_policy = IdConflictPolicy::kDeadLetter;

  bool operator==(const TopicSettings&) const = default;
};

constexpr RetryPolicy BuildDefaultRetryPolicy(int max_attempts) {
  return {.max_attempts = max_attempts,
          .fast_retries = 3,
          .fast_delay = std::chrono::seconds(5),
          .backoff = std::chrono::seconds(15),
          .max_delay = std::chrono::seconds(500)};
}

struct OutboxSettings {
  std::size_t max_message_bytes = 950'000;
  RetryPolicy retry = BuildDefaultRetryPolicy(50);

  bool operator==(const OutboxSettings&) const = default;
};

struct CircuitBreakerSettings {
  bool is_enabled = true;
  int failure_threshold = 20;  // Failed first attempts with no success between.

  bool operator==(const CircuitBreakerSettings&) const = default;
};

struct HandlerSettings {
  std::vector<std::string> topics;
  std::vector<std::string> types;  // Empty: every record, with or without a type.
  Ordering ordering = Ordering::kKey;
  Duration ack_timeout = std::chrono::seconds(30);
  RetryPolicy retry = BuildDefaultRetryPolicy(100);
  std::optional<Address> callback;          // Unset: the application subscribes.
  std::optional<TlsSettings> callback_tls;  // Required for a non-loopback `callback`.
  int concurrency = 16;                     // Maximum calls in flight to `callback`.
  CircuitBreakerSettings circuit_breaker{};

  bool operator==(const HandlerSettings&) const = default;
};

// An unset duration disables deletion.
struct RetentionSettings {
  std::optional<Duration> outbox;
  std::optional<Duration> inbox = std::chrono::days(14);
  std::optional<Duration> dead_letters = std::chrono::days(60);
  std::optional<Duration> replays = std::chrono::days(180);

  bool operator==(const RetentionSettings&) const = default;
};

struct Topology {
  std::string service;
  PostgresSettings postgres;
  KafkaSettings kafka;
  ListenSettings listen;
  NameMap<TopicSettings> topics;  // Only topics listed under `topics:`; see GetTopicSettings().
  NameMap<std::string> publish;   // Event type -> topic.
  OutboxSettings outbox;
  NameMap<HandlerSettings> handlers;
  RetentionSettings retention;
  Duration shutdown_timeout = std::chrono::seconds(25);
  telemetry::LogSettings log;
  telemetry::TracingSettings tracing;

  // Returns the entry of `topics` for `name`, or the defaults if there is none.
  [[nodiscard]] TopicSettings GetTopicSettings(std::string_view name) const;

  // Each returns sorted, unique topic names.
  [[nodiscard]] std::vector<std::string> GetPublishedTopics() const;
  [[nodiscard]] std::vector<std::string> GetConsumedTopics() const;

  bool operator==(const Topology&) const = default;
};

}  // namespace sidepost::config
