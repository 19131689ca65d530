#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "config/topology.h"
#include "dispatch/settlement.h"
#include "telemetry/metrics.h"

namespace sidepost::dispatch {

// The metrics and log lines for one handler's deliveries.
class HandlerMetrics {
 public:
  HandlerMetrics(std::string name, const config::HandlerSettings& settings);

  // Records a committed settlement: `result` is kApplied or kNotFound.
  void RecordSettlement(const Settlement& settlement, SettlementResult result, Timestamp now);

  void RecordBreakerChange(bool is_open) const;

  void SetGauges(std::size_t transport_count, std::size_t in_flight_count) const;

 private:
  struct TopicCounters {
    telemetry::Counter processed;
    telemetry::Counter failed;
  };
  const TopicCounters& GetTopicCounters(std::string_view topic);

  std::string name_;
  std::map<std::string, TopicCounters, std::less<>> topic_counters_;
  telemetry::Histogram duration_;
  telemetry::Histogram latency_;
  telemetry::Gauge attached_;
  telemetry::Gauge in_flight_;
  telemetry::Gauge breaker_open_;
};

}  // namespace sidepost::dispatch
