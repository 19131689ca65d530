#include "config/load.h"

#include <fmt/format.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <chrono>
#include <filesystem>
#include <string>

#include "support/environment.h"
#include "support/scoped_variable.h"

namespace sidepost::config {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using test::ScopedVariable;

// Parses `text` as orders.yaml, with DATABASE_URL and KAFKA_BROKERS set.
Result<Topology> ParseWithServers(const std::string& text) {
  const ScopedVariable url("DATABASE_URL", "postgresql://app@db/orders");
  const ScopedVariable brokers("KAFKA_BROKERS", "kafka:9092");
  return Parse(text, "orders.yaml");
}

Topology ParseValid(const std::string& text) {
  const auto topology = ParseWithServers(text);
  if (!topology) FAIL(topology.error().message);
  return *topology;
}

std::string GetParseError(const std::string& text) {
  const auto topology = ParseWithServers(text);
  REQUIRE_FALSE(topology.has_value());
  return topology.error().message;
}

std::string RepeatPattern(std::string_view pattern, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i, i + 1);
  return text;
}

TEST_CASE("a file with only a service has the documented defaults") {
  const Topology topology = ParseValid("service: orders");
  CHECK(topology.postgres.url.Read() == "postgresql://app@db/orders");
  CHECK(topology.kafka.brokers == "kafka:9092");
  CHECK(topology.kafka.group == "orders");
  CHECK(topology.listen.grpc.ToString() == "127.0.0.1:7420");
  CHECK_FALSE(topology.listen.admin.has_value());
  CHECK_FALSE(topology.retention.outbox.has_value());
  CHECK(topology.GetTopicSettings("unlisted") == TopicSettings{});
}

TEST_CASE("each setting of the topology file is parsed into its field") {
  using std::chrono::seconds;
  const Topology topology = ParseValid(R"(
service: orders
postgres: {url: host=db, schema: events, migrate: false}
kafka:
  brokers: [a:1, "b:2, c:3"]
  group: old
  create_topics: false
  start_from: latest
  properties: {compression.type: zstd}
listen: {grpc: "unix:///run/s.sock", http: "[::]:1", admin: localhost:2}
topics:
  t: {partitions: 6, replication_factor: 2, format: cap, partitioner: fnv1a, id_header: i, type_header: y}
publish: {A: u, B: t, C: u}
outbox: {max_message_bytes: 1000, retry: {max_attempts: unlimited}}
handlers:
  h:
    topics: [w, v, w]
    types: A
    ordering: none
    ack_timeout: 1m
    retry: {max_attempts: 2, fast_retries: 1, fast_delay: 3s, backoff: 4s, max_delay: 5s}
    callback: 127.0.0.1:5
    concurrency: 7
retention: {outbox: 1s, inbox: forever, dead_letters: 3s, replays: 4s}
shutdown_timeout: 9s
log: {level: debug, format: json}
tracing: {otlp_endpoint: "https://collector:4317"}
)");
  CHECK(topology.postgres == PostgresSettings{Setting("host=db"), "events", false});
  CHECK(topology.kafka == KafkaSettings{"a:1,b:2,c:3",
                                        "old",
                                        false,
                                        StartFrom::kLatest,
                                        {{"compression.type", Setting("zstd")}}});
  CHECK(topology.listen ==
        ListenSettings{
            {.unix_path = "/run/s.sock"}, {"::", 1}, Address{"localhost", 2}, std::nullopt});
  CHECK(topology.GetTopicSettings("t") ==
        TopicSettings{6, 2, Format::kCap, Partitioner::kFnv1a, "i", "y"});
  CHECK(topology.GetPublishedTopics() == std::vector<std::string>{"t", "u"});
  CHECK(topology.GetConsumedTopics() == std::vector<std::string>{"v", "w"});
  CHECK(topology.outbox.max_message_bytes == 1000);
  CHECK_FALSE(topology.outbox.retry.max_attempts.has_value());
  CHECK(topology.handlers.at("h") == HandlerSettings{{"w", "v"},
                                                     {"A"},
                                                     Ordering::kNone,
                                                     seconds(60),
                                                     {2, 1, seconds(3), seconds(4), seconds(5)},
                                                     Address{"127.0.0.1", 5},
                                                     std::nullopt,
                                                     7});
  CHECK(topology.retention == RetentionSettings{seconds(1), std::nullopt, seconds(3), seconds(4)});
  CHECK(topology.shutdown_timeout == seconds(9));
  CHECK(topology.log ==
        telemetry::LogSettings{telemetry::LogLevel::kDebug, telemetry::LogFormat::kJson});
  CHECK(topology.tracing.otlp_endpoint == "https://collector:4317");
}

TEST_CASE("a mistyped key is reported with its file, line, path and fix") {
  CHECK(GetParseError(
            "service: orders\nhandlers:\n  mark-paid:\n    topics: [t]\n    ack_timout: 1s") ==
        "orders.yaml:5: handlers.mark-paid.ack_timout: unknown key; did you mean ack_timeout?");
}

TEST_CASE("each invalid setting produces one error that names its cause") {
  const auto [line, message] = GENERATE(table<std::string, std::string>({
      {"service: again", "service: duplicate key, first defined on line 1"},
      {"publish: {A: t, A: u}", "publish.A: duplicate key"},
      {"zzzzzz: 1", "zzzzzz: unknown key; use one of service, postgres"},
      {"shutdownTimeout: 1s", "did you mean shutdown_timeout?"},
      {"shutdown_timeout: 25", "shutdown_timeout: not a duration"},
      {"shutdown_timeout:", "shutdown_timeout: has no value"},
      {"shutdown_timeout: ''", "shutdown_timeout: is empty"},
      {"shutdown_timeout: [1s]", "must be a scalar"},
      {"shutdown_timeout: ${SIDEPOST_UNSET}", "variable SIDEPOST_UNSET is not set"},
      {"shutdown_timeout: ${file:/no/such}", "cannot read /no/such: No such file"},
      {"shutdown_timeout: !env X", "YAML tag"},
      {"retention: {inbox: 0}", "write forever"},
      {"retention: {inbox: 0d}", "write forever"},
      {"retention: {inbox: -1d}", "retention.inbox: not a duration"},
      {"postgres: {migrate: maybe}", "must be true or false"},
      {"postgres: {schema: 'a\"b'}", "postgres.schema: use only letters"},
      {"postgres: {url: 'jdbc:postgresql://db/x'}", "not a libpq connection string"},
      {"postgres: {url: ${DATABASE_URL}}", "a reference needs quotes"},
      {"kafka: {brokers: 'a:1 b:2'}", "with commas between them"},
      {"kafka: {brokers: []}", "is an empty list"},
      {"kafka: {properties: {acks: 1}}", "kafka.properties.acks: cannot be set here: durability"},
      {"kafka: {properties: {topic.request.required.acks: 0}}", "cannot be set here"},
      {"kafka: {properties: {max.poll.records: 10}}", "applies only to share consumers"},
      {"kafka: {properties: {share.acknowledgement.mode: explicit}}", "cannot be set here"},
      {"kafka: {properties: {group.id: g}}", "set kafka.group instead"},
      {"kafka: {properties: {sasl.usrname: u}}", "did you mean sasl.username?"},
      {"kafka: {properties: {security.protocol: tls}}", "Invalid value \"tls\""},
      {"kafka: {properties: {sasl.username: u}}", "no effect without security.protocol"},
      {"listen: {grpc: 0.0.0.0:7420}", "listen.grpc: 0.0.0.0:7420 is not a loopback address"},
      {"listen: {admin: 127.0.0.1.example.com:1}", "is not a loopback address"},
      {"listen: {admin: 127.0.0.1:7420}", "conflicts with listen.grpc"},
      {"listen: {grpc: 127.0.0.1:9420}", "conflicts with listen.http"},
      {"listen: {grpc: 7420}", "write host:port"},
      {"listen: {grpc: 127.0.0.1:65536}", "the port must be"},
      {"listen: {http: 'unix:/a'}", "so that probes reach it"},
      {"topics: {t: {format: cloudevent}}", "did you mean cloudevents?"},
      {"topics: {t: {partitions: 0}}", "from 1 to 100000"},
      {"topics: {t: {id_header: h, type_header: h}}", "equals id_header (h)"},
      {"topics: [t]", "not a list"},
      {"publish: {A: 'no spaces'}", "publish.A: use only letters"},
      {"outbox: {retry: {max_attempts: 0}}", "or unlimited"},
      {"outbox: {retry: {backoff: 2m, max_delay: 1m}}", "2m exceeds max_delay (1m)"},
      {"handlers: {h: {types: [A]}}", "handlers.h.topics: is required"},
      {"handlers: {h: {topic: t}}", "did you mean topics?"},
      {"handlers: {h: {topics: t, types: 'A, B'}}", "write several types as a list"},
      {"handlers: {h: {topics: t, types: [A, 'Order*']}}", "types[1]: types match exactly"},
      {"handlers: {h: {topics: t, concurrency: 2}}", "applies only with callback"},
      {"handlers: {h: {topics: t, callback: app:1}}", "add callback_tls"},
      {"handlers: {h: {topics: t, callback: localhost:7420}}", "conflicts with listen.grpc"},
      {"tracing: {otlp_endpoint: collector}", "host:4317"},
      {"\tlog: {}", "indent with spaces"},
      {"x-loop: &a [*a]", "an alias refers to its own enclosing node"},
  }));
  CAPTURE(line);
  const std::string error = GetParseError("service: orders\n" + line + "\n");
  CHECK_THAT(error, StartsWith("orders.yaml:2: ") && ContainsSubstring(message));
  CHECK_THAT(error, !ContainsSubstring("\n"));
}

TEST_CASE("one run reports every validation error, in line order") {
  CHECK(GetParseError("log: {level: loud}\nservice: a b\n") ==
        "orders.yaml:1: log.level: unknown value 'loud'; use one of debug, info, warn, error\n"
        "orders.yaml:2: service: use only letters, digits, '.', '_' and '-' in this name");
  const std::string truncated_errors =
      GetParseError("service: s\n" + RepeatPattern("wrong{0}: 1\n", 500));
  CHECK(std::ranges::count(truncated_errors, '\n') == 20);
}

TEST_CASE("a file that is not exactly one topology mapping is rejected") {
  CHECK_THAT(GetParseError(""), ContainsSubstring("service: is required"));
  CHECK_THAT(GetParseError("just words"), ContainsSubstring("must be a mapping"));
  CHECK_THAT(GetParseError("service: a\n---\nservice: b"),
             ContainsSubstring("second YAML document"));
  CHECK_THAT(GetParseError("\nservice:\u00a0orders"),
             ContainsSubstring(":2: has a no-break space"));
  CHECK_THAT(GetParseError(","), ContainsSubstring("not valid YAML"));
  CHECK_THAT(Load("/").error().message, ContainsSubstring("cannot read /: Is a directory"));
  const ScopedVariable url("DATABASE_URL", nullptr);
  CHECK_THAT(Parse("service: a", "a").error().message, ContainsSubstring("or set DATABASE_URL"));
}

TEST_CASE("an error about the topology never quotes a password") {
  const std::string line = GENERATE(
      "postgres: {url: 'postgresql://app:hunter2%zz@db/x'}", "postgres: {url: 'password hunter2'}",
      "postgres: {url:postgresql://app:hunter2@db}", "postgres:\n  url:postgresql://a:hunter2@db",
      "kafka: {brokers: 'app:hunter2@kafka:9092'}", "kafka: {properties: {sasl.pasword: hunter2}}",
      "kafka: {properties: {sasl.password: '${hunter2!}'}}",
      "kafka: {properties: {sasl.password=hunter2}}",
      "kafka: {properties: {sasl.password hunter2}}",
      "kafka: {properties: {sasl.jaas.config: password=hunter2}}",
      "listen: {tls: {key_file: '-----BEGIN hunter2'}}");
  CHECK_THAT(GetParseError("service: orders\n" + line), !ContainsSubstring("hunter2"));
}

TEST_CASE("a topology that exceeds a limit is rejected with an error that names the limit") {
  CHECK_THAT(GetParseError(std::string(2 << 20, '#')), ContainsSubstring("limit of 1 MiB"));
  CHECK_THAT(Load("/dev/zero").error().message, ContainsSubstring("limit of 1 MiB"));
  CHECK_THAT(GetParseError("x-a: " + std::string(5000, '[')),
             ContainsSubstring("limit of 16 levels"));
  CHECK_THAT(GetParseError("x-a: &a 1\nx-b: [" + RepeatPattern("*a,", 1001) + "]"),
             ContainsSubstring("limit of 1000 aliases"));
  CHECK_THAT(
      GetParseError("x-0: &a0 1\n" + RepeatPattern("x-{1}: &a{1} [*a{0}, *a{0}, *a{0}]\n", 30)),
      ContainsSubstring("after alias expansion"));
  CHECK_THAT(
      GetParseError("service: s\nhandlers:\n" + RepeatPattern("  h{0}: {{topics: t}}\n", 257)),
      ContainsSubstring("handlers: exceeds the limit of 256"));
}

TEST_CASE("encoding, line endings and YAML style do not change the parsed topology") {
  const std::string canonical =
      "service: orders\ntopics:\n  t: {format: cap}\nshutdown_timeout: 90s\n";
  std::string utf16 = "\xff\xfe";
  for (const char character : canonical) utf16 += {character, '\0'};
  const std::string variant = GENERATE_COPY(
      utf16, "\xef\xbb\xbf" + canonical, "---\n" + canonical + "---\n", "# caf\xe9\n" + canonical,
      std::string("service: orders\r\ntopics:\r\n  t: {format: cap}\r\nshutdown_timeout: 90s\r\n"),
      std::string("service : ' orders ' \ntopics: {t: {format: CAP}}\nshutdown_timeout: 1m 30 S"),
      std::string(
          R"({"service": "orders", "topics": {"t": {"format": "cap"}}, "shutdown_timeout": "1.5m"})"),
      std::string(
          "# Old Mac\rservice: orders\rtopics: {t: {format: cap}}\rshutdown_timeout: 90s\r"),
      canonical + "handlers:\npublish: {}\n");
  CHECK(ParseValid(variant) == ParseValid(canonical));
}

TEST_CASE("explicit keys override keys merged with <<") {
  const Topology topology = ParseValid(R"(
service: orders
x-usual: &usual {topics: [t], ordering: none}
handlers:
  h: {topics: [u], <<: *usual}
)");
  CHECK(topology.handlers.at("h").topics == std::vector<std::string>{"u"});
  CHECK(topology.handlers.at("h").ordering == Ordering::kNone);
}

TEST_CASE("a variable in a topic name expands identically in keys and in values") {
  const ScopedVariable stage("STAGE", "test");
  const Topology topology = ParseValid(
      "service: s\ntopics:\n  ${STAGE}.t:\n    partitions: 9\npublish:\n  A: ${STAGE}.t");
  CHECK(topology.GetTopicSettings(topology.publish.at("A")).partitions == 9);
}

TEST_CASE("mutual TLS permits a non-loopback listener, with PEM paths relative to the file") {
  const test::TempDirectory directory;
  const std::string pem = directory.WriteFile("a.pem", "-----BEGIN CERTIFICATE-----");
  const auto topology = Load(directory.WriteFile("t.yaml", R"(
service: s
postgres: {url: host=db}
kafka: {brokers: k}
listen: {grpc: 0.0.0.0:1, tls: {cert_file: a.pem, key_file: a.pem, ca_file: a.pem}})"));
  REQUIRE(topology.has_value());
  CHECK(topology->listen.tls == TlsSettings{pem, pem, pem});
}

TEST_CASE("every example in config/ is valid with only DATABASE_URL and KAFKA_BROKERS set") {
  int example_count = 0;
  for (const auto& file : std::filesystem::directory_iterator(test::GetSourcePath("config"))) {
    if (file.path().extension() != ".yaml") continue;
    CAPTURE(file.path());
    CHECK_FALSE(ParseValid(test::ReadFile(file.path())).handlers.empty());
    ++example_count;
  }
  CHECK(example_count > 0);
}

}  // namespace
}  // namespace sidepost::config
