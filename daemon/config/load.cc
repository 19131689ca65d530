#include "config/load.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <tuple>

#include "config/choice.h"
#include "config/field.h"
#include "config/file.h"
#include "config/kafka_section.h"
#include "config/names.h"
#include "config/network_sections.h"
#include "config/values.h"
#include "postgres/url.h"

namespace sidepost::config {
namespace {

using std::chrono::days;
using std::chrono::hours;
using std::chrono::milliseconds;

using NameParser = Result<std::string> (*)(std::string_view);

constexpr std::size_t kMaxHandlers = 256;

PostgresSettings ReadPostgresSection(const Field& section) {
  section.RejectUnknownKeys({"url", "schema", "migrate"});
  PostgresSettings postgres;
  const Field url = section["url"].FallBackToVariable("DATABASE_URL", "postgresql://app@db/orders");
  // Validates the expanded text but stores the Setting, so that its files are read on each connect.
  url.Read(postgres.url, [&](const std::string& text) -> Result<Setting> {
    SP_TRY(postgres::CheckUrl(text));
    return url.ToSetting().value_or(Setting());
  });
  section["schema"].Read(postgres.schema, ParseSchemaName);
  section["migrate"].Read(postgres.migrate, ParseBool);
  return postgres;
}

TopicSettings ReadTopic(const Field& section) {
  section.RejectUnknownKeys({"partitions", "replication_factor", "format", "partitioner",
                             "id_header", "type_header", "id_conflict_policy"});
  TopicSettings topic;
  section["partitions"].Read(topic.partitions, MakeIntegerParser(1, 100'000));
  section["replication_factor"].Read(topic.replication_factor, MakeIntegerParser(1, 32'767));
  section["format"].Read(topic.format, ParseFormat);
  section["partitioner"].Read(topic.partitioner, ParsePartitioner);
  section["id_header"].Read(topic.id_header, ParseExternalName);
  section["type_header"].Read(topic.type_header, ParseExternalName);
  section["id_conflict_policy"].Read(topic.id_conflict_policy, ParseIdConflictPolicy);
  if (!topic.id_header.empty() && topic.id_header == topic.type_header) {
    section["type_header"].AddError(fmt::format(
        "equals id_header ({}), so all records of a type would be duplicates; use another header",
        topic.id_header));
  }
  return topic;
}

RetryPolicy ReadRetryPolicy(const Field& section, RetryPolicy retry) {
  section.RejectUnknownKeys({"max_attempts", "fast_retries", "fast_delay", "backoff", "max_delay"});
  const auto parse_delay = MakeDurationParser(Duration(0), days(30));
  section["max_attempts"].Read(retry.max_attempts, ParseMaxAttempts);
  section["fast_retries"].Read(retry.fast_retries, MakeIntegerParser(0, 1'000'000));
  section["fast_delay"].Read(retry.fast_delay, parse_delay);
  section["max_delay"].Read(retry.max_delay, parse_delay);
  if (section["backoff"].Read(retry.backoff, parse_delay) && retry.backoff > retry.max_delay) {
    section["backoff"].AddError(
        fmt::format("{} exceeds max_delay ({}); raise max_delay or lower backoff",
                    FormatDuration(retry.backoff), FormatDuration(retry.max_delay)));
  }
  return retry;
}

OutboxSettings ReadOutboxSection(const Field& section) {
  section.RejectUnknownKeys({"max_message_bytes", "retry"});
  OutboxSettings outbox;
  if (int bytes = 0; section["max_message_bytes"].Read(bytes, MakeIntegerParser(1, 100'000'000))) {
    outbox.max_message_bytes = static_cast<std::size_t>(bytes);
  }
  outbox.retry = ReadRetryPolicy(section["retry"], outbox.retry);
  return outbox;
}

// Parses a key of `topics` or `publish`. References in it are expanded as in a value, so that the
// same text names the same topic in both positions.
template <typename T>
std::optional<std::string> ReadKeyName(const Field& field, NameParser parse,
                                       const NameMap<T>& existing_entries) {
  std::string name;
  if (!field.GetKeyAsField().Read(name, parse)) return std::nullopt;
  if (existing_entries.contains(name))
    field.AddError("expands to a name that is already listed; remove one");
  return name;
}

// Returns the names in file order, without duplicates.
std::vector<std::string> ReadNames(const Field& list, NameParser parse) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const Field& item : list.GetItems()) {
    std::string name;
    if (item.Read(name, parse) && seen.insert(name).second) names.push_back(name);
  }
  return names;
}

// Rejects wildcards and commas: such a type matches nothing, so every record would be skipped.
Result<std::string> ParseHandledType(std::string_view type) {
  if (type.contains('*')) {
    return MakeError(ErrorKind::kInvalid,
                     "types match exactly; list each, or omit types to match all");
  }
  if (type.contains(',')) {
    return MakeError(ErrorKind::kInvalid,
                     "contains a comma; write several types as a list: [A, B]");
  }
  return ParseExternalName(type);
}

CircuitBreakerSettings ReadCircuitBreaker(const Field& section) {
  CircuitBreakerSettings breaker;
  if (section.is_scalar()) {
    // A YAML 1.1 tool that rewrites the file turns `off` into `false`.
    section.Read(breaker.is_enabled, [](std::string_view text) -> Result<bool> {
      if (text == "off" || text == "false") return false;
      if (text == "on" || text == "true") return true;
      return MakeError(ErrorKind::kInvalid, "must be off, on or a mapping with failure_threshold");
    });
    return breaker;
  }
  section.RejectUnknownKeys({"failure_threshold"});
  section["failure_threshold"].Read(breaker.failure_threshold, MakeIntegerParser(1, 1'000'000));
  return breaker;
}

HandlerSettings ReadHandler(const Field& section, const ListenSettings& listen) {
  section.RejectUnknownKeys({"topics", "types", "ordering", "ack_timeout", "retry", "callback",
                             "callback_tls", "concurrency", "circuit_breaker"});
  HandlerSettings handler;
  handler.topics = ReadNames(section["topics"].RequireValue("[orders.lifecycle]"), ParseTopicName);
  handler.types = ReadNames(section["types"], ParseHandledType);
  section["ordering"].Read(handler.ordering, ParseOrdering);
  section["ack_timeout"].Read(handler.ack_timeout, MakeDurationParser(milliseconds(1), days(7)));
  handler.retry = ReadRetryPolicy(section["retry"], handler.retry);
  handler.circuit_breaker = ReadCircuitBreaker(section["circuit_breaker"]);
  ReadCallback(section, listen, handler);
  return handler;
}

NameMap<HandlerSettings> ReadHandlersSection(const Field& section, const ListenSettings& listen) {
  NameMap<HandlerSettings> handlers;
  for (const Field& field : section.GetMembers(kMaxHandlers)) {
    if (field.key() == "outbox")
      field.AddError("is reserved for the outbox in reports; rename the handler");
    if (field.RecordIfError(ParseServiceOrHandlerName(field.key())))
      handlers[field.key()] = ReadHandler(field, listen);
  }
  return handlers;
}

RetentionSettings ReadRetentionSection(const Field& section) {
  section.RejectUnknownKeys({"outbox", "inbox", "dead_letters", "replays"});
  RetentionSettings retention;
  section["outbox"].Read(retention.outbox, ParseRetention);
  section["inbox"].Read(retention.inbox, ParseRetention);
  section["dead_letters"].Read(retention.dead_letters, ParseRetention);
  section["replays"].Read(retention.replays, ParseRetention);
  return retention;
}

telemetry::LogSettings ReadLogSection(const Field& section) {
  section.RejectUnknownKeys({"level", "format"});
  telemetry::LogSettings log;
  section["level"].Read(log.level, [](std::string_view word) {
    return ParseChoice<telemetry::LogLevel>(ToLowercase(word) == "warning" ? "warn" : word,
                                            telemetry::kLogLevelNames);
  });
  section["format"].Read(log.format, [](std::string_view word) {
    return ParseChoice<telemetry::LogFormat>(word, telemetry::kLogFormatNames);
  });
  return log;
}

telemetry::TracingSettings ReadTracingSection(const Field& section) {
  section.RejectUnknownKeys({"otlp_endpoint"});
  telemetry::TracingSettings tracing;
  const Field endpoint = section["otlp_endpoint"];
  if (endpoint.ToText() != "") endpoint.Read(tracing.otlp_endpoint, ParseCollectorAddress);
  return tracing;
}

Topology ReadTopology(const Field& root) {
  root.RejectUnknownKeys({"service", "postgres", "kafka", "listen", "topics", "publish", "outbox",
                          "handlers", "retention", "shutdown_timeout", "log", "tracing"});
  Topology topology;
  root["service"].RequireValue("orders").Read(topology.service, ParseServiceOrHandlerName);
  topology.postgres = ReadPostgresSection(root["postgres"]);
  topology.kafka = ReadKafkaSection(root["kafka"], topology.service);
  topology.listen = ReadListenSection(root["listen"]);
  for (const Field& topic : root["topics"].GetMembers()) {
    if (const auto name = ReadKeyName(topic, ParseTopicName, topology.topics)) {
      topology.topics[*name] = ReadTopic(topic);
    }
  }
  for (const Field& route : root["publish"].GetMembers()) {
    if (const auto type = ReadKeyName(route, ParseExternalName, topology.publish)) {
      route.Read(topology.publish[*type], ParseTopicName);
    }
  }
  topology.outbox = ReadOutboxSection(root["outbox"]);
  topology.handlers = ReadHandlersSection(root["handlers"], topology.listen);
  topology.retention = ReadRetentionSection(root["retention"]);
  root["shutdown_timeout"].Read(topology.shutdown_timeout,
                                MakeDurationParser(milliseconds(1), hours(1)));
  topology.log = ReadLogSection(root["log"]);
  topology.tracing = ReadTracingSection(root["tracing"]);
  return topology;
}

// Text copied from a web page can contain U+00A0 in place of spaces, which no other error reveals.
std::optional<ValidationError> FindNoBreakSpace(std::string_view text) {
  const std::size_t position = text.find("\u00a0");
  if (position == std::string_view::npos) return std::nullopt;
  return ValidationError{
      .line = 1 + static_cast<int>(std::ranges::count(text.substr(0, position), '\n')),
      .key = "",
      .cause =
          "has a no-break space, U+00A0, which is not whitespace in YAML; replace it with a space"};
}

std::unexpected<Error> BuildValidationFailure(std::string_view text,
                                              const std::filesystem::path& path,
                                              std::vector<ValidationError> errors) {
  const bool is_truncated = errors.size() > kMaxValidationErrors;
  if (is_truncated) errors.pop_back();
  if (const auto hint = FindNoBreakSpace(text)) errors.insert(errors.begin(), *hint);
  std::ranges::sort(errors, {},
                    [](const ValidationError& error) { return std::tie(error.line, error.key); });
  std::vector<std::string> lines;
  lines.reserve(errors.size());
  for (const ValidationError& error : errors) {
    lines.push_back(fmt::format("{}:{}: {}{}{}", ToPrintable(path.native()), error.line, error.key,
                                error.key.empty() ? "" : ": ", error.cause));
  }
  return MakeError(ErrorKind::kInvalid, "{}{}", fmt::join(lines, "\n"),
                   is_truncated ? "\nand more errors were omitted" : "");
}

}  // namespace

Result<Topology> Load(const std::filesystem::path& path) {
  return Parse(SP_TRY(ReadFile(path)), path);
}

Result<Topology> Parse(std::string_view text, const std::filesystem::path& path) {
  const auto document = ParseDocument(text);
  if (!document) return BuildValidationFailure(text, path, {document.error()});
  ParseContext context{.directory = path.parent_path(), .errors = {}};
  Topology topology = ReadTopology(Field(*document, context));
  if (!context.errors.empty()) return BuildValidationFailure(text, path, std::move(context.errors));
  return topology;
}

}  // namespace sidepost::config
