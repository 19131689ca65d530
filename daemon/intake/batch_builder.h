#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/topology.h"
#include "envelope/reader.h"
#include "inbox/message_batch.h"
#include "intake/commands.h"
#include "kafka/consumer.h"
#include "telemetry/tracing.h"

namespace sidepost::intake {

// The records of one iteration.
struct PolledBatch {
  inbox::MessageBatch messages;
  std::vector<telemetry::Span> spans;  // Each ends successfully when it is destroyed.
  // By topic, the number of records whose target_consumer is another service.
  config::NameMap<std::uint64_t> passed_over_counts;
};

// The per-record data path: polls the consumer, parses each record in its topic's format, and
// encodes it for the inbox.
class BatchBuilder {
 public:
  explicit BatchBuilder(std::string service) : service_(std::move(service)) {}

  // `topics` are those of the consumer. A topic without an entry in `settings` has the defaults.
  void SetTopics(TopicMetadataMap topics);
  void SetSettings(config::NameMap<config::TopicSettings> settings);

  // Adds records until the consumer has none or the batch is full. The summary's views are valid
  // until SetTopics() or SetSettings().
  PollSummary PollRecords(kafka::Consumer& consumer);

  PolledBatch TakeBatch() { return std::exchange(batch_, {}); }

 private:
  struct TopicReader {
    std::string name;
    std::string id;
    envelope::Reader reader;
  };

  TopicReader& GetReader(std::string_view topic);
  void AddRecord(TopicReader& topic, const kafka::PollResult& result,
                 const message::Record& record);
  [[nodiscard]] bool IsBatchFull() const;

  const std::string service_;
  TopicMetadataMap topics_;
  config::NameMap<config::TopicSettings> settings_;
  config::NameMap<TopicReader> readers_;
  PolledBatch batch_;
};

}  // namespace sidepost::intake
