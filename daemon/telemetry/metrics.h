#pragma once

// The process's Prometheus metrics. A subsystem declares its own families:
//
//   const telemetry::CounterFamily published_{
//       "sidepost_published_total", "Events that Kafka acknowledged.", {"topic"}};
//   published_.GetSeries({topic}).Add(batch.size());
//
// Thread-safe. GetSeries() locks a mutex and searches a map: call it once per batch, or cache the
// handle, which is one pointer and stays valid until the process exits. Families with the same name
// share their series.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "base/time.h"

namespace prometheus {
class Counter;
class Gauge;
class Histogram;
}  // namespace prometheus

namespace sidepost::telemetry {

// Label values are escaped with ToPrintable() and truncated to 255 bytes. Once a family has
// kMaxSeriesPerFamily series, further label values are replaced with `(other)`.
inline constexpr std::size_t kMaxSeriesPerFamily = 2000;

using Labels = std::initializer_list<std::string_view>;

class Counter {
 public:
  using Metric = prometheus::Counter;
  explicit Counter(Metric& metric) : metric_(&metric) {}
  void Add(std::uint64_t count = 1) const;

 private:
  Metric* metric_;
};

class Gauge {
 public:
  using Metric = prometheus::Gauge;
  explicit Gauge(Metric& metric) : metric_(&metric) {}
  void Set(double value) const;
  void Add(double delta) const;

 private:
  Metric* metric_;
};

// A histogram of durations, exported in seconds, with buckets from 1 ms to 1 h.
class Histogram {
 public:
  using Metric = prometheus::Histogram;
  explicit Histogram(Metric& metric) : metric_(&metric) {}
  void Observe(Duration duration) const;  // A negative `duration` (clock skew) is recorded as 0.

 private:
  Metric* metric_;
};

template <typename Handle>
class Family {
 public:
  Family(std::string_view name, std::string_view help, Labels label_names = {});

  // Returns the series for `label_values`, which are in the order of `label_names`, creating it
  // with the value 0. Create known series at start-up, so that alerts detect their first increase.
  [[nodiscard]] Handle GetSeries(Labels label_values = {}) const;

 private:
  struct State;
  State* state_;  // Owned by the process's registry.
};

using CounterFamily = Family<Counter>;
using GaugeFamily = Family<Gauge>;
using HistogramFamily = Family<Histogram>;

// Serializes every family in the Prometheus text format. Each series gets the label `service`, so
// that alerts and dashboards do not depend on the scrape configuration.
std::string RenderMetrics(const std::string& service);

}  // namespace sidepost::telemetry
