#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "config/topology.h"
#include "envelope/writer.h"
#include "kafka/delivery_report.h"
#include "kafka/producer.h"
#include "relay/commands.h"
#include "relay/events.h"
#include "telemetry/metrics.h"
#include "telemetry/tracing.h"

namespace sidepost::relay {

// The metric series of one topic. Constructing it registers them at 0.
struct TopicMetrics {
  explicit TopicMetrics(std::string_view topic);

  telemetry::Counter published;
  telemetry::Counter failed;
  telemetry::Counter missing;
  telemetry::Histogram latency;
};

// Encodes one topic's entries as records, passes them to the producer, and records their metrics
// and spans.
class TopicSender {
 public:
  TopicSender(std::string_view topic, const config::Topology& topology);

  ProduceResult SendBatch(const ProduceBatch& batch, kafka::Producer& producer,
                          kafka::Producer::Partition partition);

  // `delivered_count` is the result of RelayCore::OnDeliveryReport().
  void RecordDeliveryReport(const kafka::DeliveryReport& report, std::size_t delivered_count);

  [[nodiscard]] const TopicMetrics& metrics() const { return metrics_; }

 private:
  struct SentRecords {
    std::vector<Timestamp> commit_times;
    std::vector<telemetry::Span> spans;  // Empty unless tracing is enabled.
  };

  const config::Topology& topology_;
  const TopicMetrics metrics_;
  config::TopicSettings settings_;
  envelope::Writer writer_;
  std::vector<kafka::Producer::Header> headers_;  // Reused for each record.
  std::map<int, SentRecords> in_flight_records_;  // By partition index.
};

}  // namespace sidepost::relay
