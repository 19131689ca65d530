#include "intake/batch_builder.h"

#include <cstddef>

namespace sidepost::intake {
namespace {

// Larger batches are no faster, and each holds the queue lock against other replicas.
constexpr std::size_t kMaxBatchMessages = 2000;
constexpr std::size_t kMaxBatchBytes = std::size_t{2} << 20U;

// Bounds an iteration in which every record targets another service.
constexpr int kMaxPollsPerBatch = 20'000;

}  // namespace

void BatchBuilder::SetTopics(TopicMetadataMap topics) {
  topics_ = std::move(topics);
  readers_.clear();
}

void BatchBuilder::SetSettings(config::NameMap<config::TopicSettings> settings) {
  settings_ = std::move(settings);
  readers_.clear();
}

PollSummary BatchBuilder::PollRecords(kafka::Consumer& consumer) {
  PollSummary summary;
  summary.has_more = true;
  TopicReader* topic = nullptr;
  for (int poll_count = 0; poll_count < kMaxPollsPerBatch && !IsBatchFull(); ++poll_count) {
    const kafka::PollResult* result = consumer.Poll();
    if (result == nullptr) {
      summary.has_more = false;
      break;
    }
    if (topic == nullptr || topic->name != result->topic ||
        summary.ranges.back().partition != result->partition) {
      topic = &GetReader(result->topic);
      summary.ranges.push_back({.topic = topic->name, .partition = result->partition});
    }
    summary.ranges.back().next_offset = result->next_offset;
    if (!result->record) continue;
    summary.ranges.back().has_records = true;
    AddRecord(*topic, *result, *result->record);
  }
  summary.error = consumer.TakeError();
  summary.assignment = consumer.TakeAssignment();
  return summary;
}

BatchBuilder::TopicReader& BatchBuilder::GetReader(std::string_view topic) {
  if (const auto entry = readers_.find(topic); entry != readers_.end()) return entry->second;
  const std::string name(topic);
  TopicReader reader{
      .name = name, .id = topics_[name].id, .reader = envelope::Reader(name, settings_[name])};
  return readers_.emplace(name, std::move(reader)).first->second;
}

void BatchBuilder::AddRecord(TopicReader& topic, const kafka::PollResult& result,
                             const message::Record& record) {
  const message::Origin origin{.topic_id = topic.id,
                               .partition = result.partition,
                               .offset = result.next_offset - 1,
                               .timestamp = result.timestamp};
  envelope::Message message = topic.reader.Read(record, origin);
  message::TextFields& fields = message.fields;
  if (!fields.target_consumer.empty() && fields.target_consumer != service_) {
    ++batch_.passed_over_counts[topic.name];
    return;
  }
  if (telemetry::IsTracingEnabled()) {
    batch_.spans.push_back(telemetry::Span::Start(telemetry::SpanKind::kInboxWrite,
                                                  fields.traceparent,
                                                  {.topic = topic.name,
                                                   .id = message.id,
                                                   .type = message.type,
                                                   .correlation_id = fields.correlation_id}));
    fields.traceparent = batch_.spans.back().GetTraceparentOr(fields.traceparent);
  }
  batch_.messages.Add(topic.name, origin, message);
}

bool BatchBuilder::IsBatchFull() const {
  return batch_.messages.size() >= kMaxBatchMessages || batch_.messages.bytes() >= kMaxBatchBytes;
}

}  // namespace sidepost::intake
