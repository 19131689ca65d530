#include "relay/topic_sender.h"

#include <span>
#include <utility>

#include "base/check.h"
#include "dead_letters/reasons.h"
#include "message/identity.h"

namespace sidepost::relay {
namespace {

telemetry::Span StartPublishSpan(std::string_view topic, const envelope::Event& event) {
  if (!telemetry::IsTracingEnabled()) return {};
  const auto id = message::FormatUuid(event.id);
  return telemetry::Span::Start(telemetry::SpanKind::kPublish, event.fields.traceparent,
                                {.topic = topic,
                                 .id = {id.data(), id.size()},
                                 .type = event.type,
                                 .correlation_id = event.fields.correlation_id});
}

}  // namespace

TopicMetrics::TopicMetrics(std::string_view topic)
    : published(telemetry::CounterFamily("sidepost_published_total",
                                         "Events that Kafka acknowledged.", {"topic"})
                    .GetSeries({topic})),
      failed(telemetry::CounterFamily("sidepost_publish_failed_total",
                                      "Failed attempts to send an event to Kafka.", {"topic"})
                 .GetSeries({topic})),
      missing(telemetry::CounterFamily("sidepost_missing_events_total",
                                       "Events deleted from the outbox before they were sent.",
                                       {"topic"})
                  .GetSeries({topic})),
      latency(telemetry::HistogramFamily("sidepost_publish_latency_seconds",
                                         "From an event's commit to Kafka's acknowledgement.",
                                         {"topic"})
                  .GetSeries({topic})) {
  dead_letters::CountDeadLetters(topic, "", dead_letters::kTransportNonRetriable, 0);
  dead_letters::CountDeadLetters(topic, "", dead_letters::kRetryExhausted, 0);
}

TopicSender::TopicSender(std::string_view topic, const config::Topology& topology)
    : topology_(topology), metrics_(topic), writer_(settings_, topology.service) {}

ProduceResult TopicSender::SendBatch(const ProduceBatch& batch, kafka::Producer& producer,
                                     kafka::Producer::Partition partition) {
  if (settings_ != *batch.settings) {
    settings_ = *batch.settings;
    writer_ = envelope::Writer(settings_, topology_.service);
  }
  SentRecords& sent = in_flight_records_[batch.partition];
  ProduceResult result;
  for (std::size_t index = 0;
       index < batch.entries.size() && result.record_count < batch.max_record_count; ++index) {
    const OutboxEntry& entry = *batch.entries[index];
    envelope::Event event = entry.event;
    telemetry::Span span = StartPublishSpan(batch.topic, event);
    event.fields.traceparent = span.GetTraceparentOr(event.fields.traceparent);
    const message::Record encoded = writer_.Write(event);
    headers_.clear();
    for (const auto& [name, value] : encoded.headers) headers_.push_back({name, value});
    const kafka::Producer::Record record{
        .key = encoded.key, .value = encoded.value, .headers = headers_};

    if (record.CountBytes() > topology_.outbox.max_message_bytes) {
      span.EndWithError("record exceeds outbox.max_message_bytes");
      result.oversized_indexes.push_back(index);
      continue;
    }
    if (!producer.AddRecord(partition, record)) break;
    ++result.record_count;
    sent.commit_times.push_back(entry.committed_at);
    if (telemetry::IsTracingEnabled()) sent.spans.push_back(std::move(span));
  }
  return result;
}

void TopicSender::RecordDeliveryReport(const kafka::DeliveryReport& report,
                                       std::size_t delivered_count) {
  SentRecords sent = std::exchange(in_flight_records_[report.partition], {});
  SP_CHECK(delivered_count <= sent.commit_times.size());
  const Timestamp now = GetWallTime();
  for (const Timestamp committed_at : std::span(sent.commit_times).first(delivered_count)) {
    metrics_.latency.Observe(now - committed_at);
  }
  metrics_.published.Add(delivered_count);
  if (report.status == kafka::DeliveryStatus::kDelivered) return;
  for (telemetry::Span& span : sent.spans) span.EndWithError(report.cause);
}

}  // namespace sidepost::relay
