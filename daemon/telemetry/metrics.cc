#include "telemetry/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <type_traits>
#include <vector>

#include "base/text.h"

namespace sidepost::telemetry {
namespace {

constexpr std::size_t kMaxLabelBytes = 255;

// Never destroyed, so handles outlive every thread.
prometheus::Registry& GetProcessRegistry() {
  static auto* const registry = new prometheus::Registry;
  return *registry;
}

template <typename Metric>
Metric& AddSeries(prometheus::Family<Metric>& family, const prometheus::Labels& labels) {
  if constexpr (std::is_same_v<Metric, prometheus::Histogram>) {
    return family.Add(labels, prometheus::Histogram::BucketBoundaries{
                                  0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5,
                                  5, 10, 30, 60, 300, 900, 3600});
  } else {
    return family.Add(labels);
  }
}

}  // namespace

void Counter::Add(std::uint64_t count) const { metric_->Increment(static_cast<double>(count)); }

void Gauge::Set(double value) const { metric_->Set(value); }

void Gauge::Add(double delta) const { metric_->Increment(delta); }

void Histogram::Observe(Duration duration) const {
  metric_->Observe(ToSeconds(std::max(duration, Duration(0))));
}

template <typename Handle>
struct Family<Handle>::State {
  using Metric = typename Handle::Metric;

  prometheus::Family<Metric>* family = nullptr;
  std::vector<std::string> label_names;
  std::mutex mutex;
  // Keyed by the joined label values. Faster than a lookup in `family`, which takes a map.
  std::map<std::string, Metric*> series;
};

template <typename Handle>
Family<Handle>::Family(std::string_view name, std::string_view help, Labels label_names) {
  struct States {
    std::mutex mutex;
    std::map<std::string, State> by_name;
  };
  static auto* const states = new States;

  const std::scoped_lock lock(states->mutex);
  state_ = &states->by_name[std::string(name)];
  if (state_->family != nullptr) return;
  state_->family = &prometheus::detail::Builder<typename Handle::Metric>()
                        .Name(std::string(name))
                        .Help(std::string(help))
                        .Register(GetProcessRegistry());
  state_->label_names.assign(label_names.begin(), label_names.end());
}

template <typename Handle>
Handle Family<Handle>::GetSeries(Labels label_values) const {
  std::string key;
  for (const std::string_view value : label_values)
    key.append(value.substr(0, kMaxLabelBytes)) += '\0';

  const std::scoped_lock lock(state_->mutex);
  if (const auto found = state_->series.find(key); found != state_->series.end()) {
    return Handle(*found->second);
  }
  const bool is_full = state_->series.size() >= kMaxSeriesPerFamily;
  prometheus::Labels labels;
  for (const std::string_view value : label_values) {
    labels.emplace(state_->label_names.at(labels.size()),
                   is_full ? "(other)" : ToPrintable(value, kMaxLabelBytes));
  }
  auto& metric = AddSeries(*state_->family, labels);
  if (!is_full) state_->series.emplace(std::move(key), &metric);
  return Handle(metric);
}

template class Family<Counter>;
template class Family<Gauge>;
template class Family<Histogram>;

std::string RenderMetrics(const std::string& service) {
  std::vector<prometheus::MetricFamily> families = GetProcessRegistry().Collect();
  for (prometheus::MetricFamily& family : families) {
    for (prometheus::ClientMetric& series : family.metric) {
      series.label.push_back({"service", service});
    }
  }
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace sidepost::telemetry
