#pragma once

// The SDK's export pipeline, set up from the topology file and the standard OTEL_* variables.
// Only tracing.cc includes this.

#include <opentelemetry/sdk/trace/tracer_provider.h>

#include <atomic>
#include <memory>
#include <string_view>

#include "base/result.h"
#include "base/time.h"
#include "telemetry/settings.h"

namespace sidepost::telemetry {

// Exports spans to a collector in batches, on a background thread. If the collector is slow or
// unreachable, spans are dropped and callers never block.
class SpanExportPipeline {
 public:
  // Returns null if no collector is configured.
  static Result<std::unique_ptr<SpanExportPipeline>> Start(const TracingSettings& settings,
                                                           std::string_view service);

  [[nodiscard]] opentelemetry::trace::Tracer& tracer() const { return *tracer_; }

  // Flushes for at most `timeout`, then waits only for the request in flight.
  void Stop(Duration timeout);

 private:
  std::atomic<bool> is_stopped_ = false;
  std::unique_ptr<opentelemetry::sdk::trace::TracerProvider> provider_;
  opentelemetry::nostd::shared_ptr<opentelemetry::trace::Tracer> tracer_;
};

}  // namespace sidepost::telemetry
