#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "base/time.h"
#include "config/topology.h"
#include "inbox/message_batch.h"
#include "telemetry/metrics.h"

namespace sidepost::intake {

// Updates intake's metrics after each commit, and logs skipped types and new dead letters.
class Metrics {
 public:
  explicit Metrics(const config::Topology& topology);

  void CountStoredBatch(std::span<const inbox::RoutingGroup> groups, Duration write_duration);
  void CountPassedOver(const config::NameMap<std::uint64_t>& count_by_topic) const;

  // A topic that is not in `lag_by_topic` has a lag of 0.
  void SetLag(const config::NameMap<std::int64_t>& lag_by_topic);

 private:
  void LogSkippedType(const inbox::RoutingGroup& group);

  const telemetry::CounterFamily received_{
      "sidepost_received_total", "New messages stored in the inbox.", {"topic"}};
  const telemetry::CounterFamily duplicate_{
      "sidepost_duplicate_total", "Records dropped because the inbox has their id.", {"topic"}};
  const telemetry::CounterFamily skipped_{
      "sidepost_skipped_total", "Messages stored, but of a type that no handler takes.", {"topic"}};
  const telemetry::CounterFamily passed_over_{
      "sidepost_passed_over_total", "Records whose target-consumer is another service.", {"topic"}};
  const telemetry::GaugeFamily lag_{
      "sidepost_consumer_lag", "Records of this replica's partitions not yet stored.", {"topic"}};
  const telemetry::Histogram write_time_ =
      telemetry::HistogramFamily("sidepost_inbox_write_seconds", "Time to store a batch.")
          .GetSeries();

  std::set<std::string> lag_topics_;
  std::set<std::pair<std::string, std::string>> warned_types_;
};

}  // namespace sidepost::intake
