#include "config/kafka_section.h"

#include <algorithm>
#include <array>

#include "config/names.h"
#include "config/values.h"
#include "kafka/property_check.h"

namespace sidepost::config {
namespace {

constexpr std::size_t kMaxProperties = 256;

struct ReservedProperty {
  std::string_view name;
  std::string_view reason;
};

constexpr std::string_view kDurabilityReason =
    "durability depends on the value that Sidepost sets; remove it";
constexpr std::string_view kOrderingReason =
    "per-key ordering depends on the value that Sidepost sets; remove it";
constexpr std::string_view kRetryReason =
    "retrying through an outage depends on the value that Sidepost sets; remove it, and see "
    "outbox.retry";
constexpr std::string_view kOffsetsReason = "Sidepost stores its offsets in Postgres; remove it";
constexpr std::string_view kRebalanceReason =
    "partition rebalancing depends on the value that Sidepost sets; remove it";

// Aliases are listed too.
constexpr auto kReservedProperties = std::to_array<ReservedProperty>({
    {"bootstrap.servers", "set kafka.brokers instead"},
    {"metadata.broker.list", "set kafka.brokers instead"},
    {"group.id", "set kafka.group instead"},
    {"auto.offset.reset", "set kafka.start_from instead"},
    {"allow.auto.create.topics", "set kafka.create_topics instead"},
    {"partitioner", "set topics.NAME.partitioner instead"},
    {"message.max.bytes", "set outbox.max_message_bytes instead"},
    {"batch.size", kOrderingReason},
    {"acks", kDurabilityReason},
    {"request.required.acks", kDurabilityReason},
    {"delivery.report.only.error", kDurabilityReason},
    {"transactional.id", kDurabilityReason},
    {"isolation.level", "a record of an aborted transaction must never be delivered; remove it"},
    {"enable.idempotence", kOrderingReason},
    {"enable.gapless.guarantee", kOrderingReason},
    {"max.in.flight", kOrderingReason},
    {"max.in.flight.requests.per.connection", kOrderingReason},
    {"linger.ms", kOrderingReason},
    {"queue.buffering.max.ms", kOrderingReason},
    {"queue.buffering.max.messages", kOrderingReason},
    {"queue.buffering.max.kbytes", kOrderingReason},
    {"queuing.strategy", kOrderingReason},
    {"batch.num.messages", kOrderingReason},
    {"message.timeout.ms", kRetryReason},
    {"delivery.timeout.ms", kRetryReason},
    {"retries", kRetryReason},
    {"message.send.max.retries", kRetryReason},
    {"enable.auto.commit", kOffsetsReason},
    {"auto.commit.enable", kOffsetsReason},
    {"enable.auto.offset.store", kOffsetsReason},
    {"offset.store.method", kOffsetsReason},
    {"enable.partition.eof", kOffsetsReason},
    {"group.protocol", kRebalanceReason},
    {"partition.assignment.strategy", kRebalanceReason},
    {"fetch.error.backoff.ms",
     "recovery from a failed fetch depends on the value that Sidepost sets; remove it"},
    {"max.poll.records", "it applies only to share consumers, so it has no effect; remove it"},
    {"share.acknowledgement.mode", "Sidepost does not use share consumers; remove it"},
    {"test.mock.num.brokers",
     "it would send events to a mock broker that persists nothing; remove it"},
});

Status CheckNotReserved(std::string_view name) {
  // librdkafka also accepts a topic-level property with this prefix.
  constexpr std::string_view kTopicPrefix = "topic.";
  if (name.starts_with(kTopicPrefix)) name.remove_prefix(kTopicPrefix.size());
  const auto* found = std::ranges::find(kReservedProperties, name, &ReservedProperty::name);
  if (found == kReservedProperties.end()) return {};
  return MakeError(ErrorKind::kInvalid, "cannot be set here: {}", found->reason);
}

NameMap<Setting> ReadProperties(const Field& section) {
  NameMap<Setting> properties;
  for (const Field& field : section.GetMembers(kMaxProperties)) {
    if (!field.RecordIfError(CheckNotReserved(field.key()))) continue;
    const auto setting = field.ToSetting();
    if (!setting) continue;
    const auto value = field.RecordIfError(setting->Read());
    if (value && field.RecordIfError(kafka::CheckProperty(field.key(), *value))) {
      properties.emplace(field.key(), *setting);
    }
  }
  // Without security.protocol, librdkafka connects in plaintext and does not authenticate.
  const auto security_property = std::ranges::find_if(properties, [](const auto& property) {
    return property.first.starts_with("sasl.") || property.first.starts_with("ssl.");
  });
  if (security_property != properties.end() && !section["security.protocol"].is_present()) {
    section[security_property->first].AddError(
        "has no effect without security.protocol; set that to sasl_ssl, ssl or sasl_plaintext");
  }
  return properties;
}

}  // namespace

KafkaSettings ReadKafkaSection(const Field& section, std::string_view service) {
  section.RejectUnknownKeys({"brokers", "group", "create_topics", "start_from", "properties"});
  KafkaSettings kafka;
  for (const Field& item :
       section["brokers"].FallBackToVariable("KAFKA_BROKERS", "kafka:9092").GetItems()) {
    std::string brokers;
    item.Read(brokers, ParseBrokers);
    kafka.brokers += kafka.brokers.empty() ? brokers : ',' + brokers;
  }
  kafka.group = service;
  section["group"].Read(kafka.group, ParseExternalName);
  section["create_topics"].Read(kafka.create_topics, ParseBool);
  section["start_from"].Read(kafka.start_from, ParseStartFrom);
  kafka.properties = ReadProperties(section["properties"]);
  return kafka;
}

}  // namespace sidepost::config
