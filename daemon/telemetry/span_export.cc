#include "telemetry/span_export.h"

#include <opentelemetry/exporters/otlp/otlp_grpc_exporter_factory.h>
#include <opentelemetry/exporters/otlp/otlp_http_exporter_factory.h>
#include <opentelemetry/sdk/common/env_variables.h>
#include <opentelemetry/sdk/common/global_log_handler.h>
#include <opentelemetry/sdk/trace/batch_span_processor_factory.h>
#include <opentelemetry/sdk/trace/batch_span_processor_options.h>
#include <opentelemetry/sdk/trace/exporter.h>
#include <opentelemetry/sdk/trace/samplers/parent_factory.h>
#include <opentelemetry/sdk/trace/samplers/trace_id_ratio_factory.h>

#include <charconv>
#include <chrono>
#include <string>
#include <utility>

#include "base/text.h"
#include "telemetry/log.h"
#include "telemetry/metrics.h"

namespace sidepost::telemetry {
namespace {

namespace otlp = opentelemetry::exporter::otlp;
namespace sdk = opentelemetry::sdk;

// Short, because Stop() waits for the request in flight.
constexpr auto kRequestTimeout = std::chrono::seconds(2);

std::string GetEnvironmentVariable(const std::string& name) {
  std::string value;
  sdk::common::GetStringEnvironmentVariable(name.c_str(), value);
  return value;
}

// Returns OTEL_EXPORTER_OTLP_TRACES_<name> or, if that is empty, OTEL_EXPORTER_OTLP_<name>.
std::string GetOtlpVariable(const std::string& name) {
  const std::string value = GetEnvironmentVariable("OTEL_EXPORTER_OTLP_TRACES_" + name);
  return value.empty() ? GetEnvironmentVariable("OTEL_EXPORTER_OTLP_" + name) : value;
}

// Replaces the SDK's default handler, which writes to stdout once for each dropped span.
class SdkLogHandler : public sdk::common::internal_log::LogHandler {
 public:
  void Handle(sdk::common::internal_log::LogLevel /*level*/, const char* /*file*/, int /*line*/,
              const char* message,
              const sdk::common::AttributeMap& /*attributes*/) noexcept override {
    LogWarning("tracing: {}", message == nullptr ? "" : message);
  }
};

// Counts exported spans, and fails every export once `is_stopped` is set. The SDK's shutdown would
// otherwise try to send every queued batch to an unreachable collector.
class StoppableExporter : public sdk::trace::SpanExporter {
 public:
  StoppableExporter(std::unique_ptr<SpanExporter> inner, const std::atomic<bool>& is_stopped)
      : inner_(std::move(inner)), is_stopped_(&is_stopped) {}

  std::unique_ptr<sdk::trace::Recordable> MakeRecordable() noexcept override {
    return inner_->MakeRecordable();
  }

  sdk::common::ExportResult Export(
      const opentelemetry::nostd::span<std::unique_ptr<sdk::trace::Recordable>>& spans) noexcept
      override {
    const auto result = *is_stopped_ ? sdk::common::ExportResult::kFailure : inner_->Export(spans);
    (result == sdk::common::ExportResult::kSuccess ? sent_ : failed_).Add(spans.size());
    return result;
  }

  bool ForceFlush(std::chrono::microseconds timeout) noexcept override {
    return inner_->ForceFlush(timeout);
  }

  bool Shutdown(std::chrono::microseconds timeout) noexcept override {
    return inner_->Shutdown(timeout);
  }

 private:
  std::unique_ptr<SpanExporter> inner_;
  const std::atomic<bool>* is_stopped_;
  CounterFamily spans_{"sidepost_spans_total", "Spans exported to the collector.", {"result"}};
  Counter sent_ = spans_.GetSeries({"sent"});
  Counter failed_ = spans_.GetSeries({"failed"});
};

Result<std::unique_ptr<sdk::trace::SpanExporter>> MakeExporter(const TracingSettings& settings) {
  const std::string protocol =
      settings.otlp_endpoint.empty() ? GetOtlpVariable("PROTOCOL") : "grpc";
  const bool uses_default_timeout = GetOtlpVariable("TIMEOUT").empty();
  if (protocol == "http/protobuf" || protocol == "http/json") {
    otlp::OtlpHttpExporterOptions options;
    if (uses_default_timeout) options.timeout = kRequestTimeout;
    return otlp::OtlpHttpExporterFactory::Create(options);
  }
  if (!protocol.empty() && protocol != "grpc") {
    return MakeError(ErrorKind::kInvalid,
                     "OTEL_EXPORTER_OTLP_PROTOCOL is '{}'; use grpc, http/protobuf or http/json",
                     ToPrintable(protocol));
  }
  otlp::OtlpGrpcExporterOptions options;
  if (uses_default_timeout) options.timeout = kRequestTimeout;
  if (!settings.otlp_endpoint.empty()) {
    options.endpoint = settings.otlp_endpoint;
    options.use_ssl_credentials = options.endpoint.starts_with("https://");
  }
  return otlp::OtlpGrpcExporterFactory::Create(options);
}

Result<double> ParseSamplingRatio(std::string_view sampler) {
  if (sampler == "always_on") return 1.0;
  if (sampler == "always_off") return 0.0;
  if (sampler != "traceidratio") {
    return MakeError(ErrorKind::kInvalid,
                     "OTEL_TRACES_SAMPLER must be always_on, always_off or traceidratio, with or "
                     "without the prefix parentbased_; got '{}'",
                     ToPrintable(sampler));
  }
  const std::string text = GetEnvironmentVariable("OTEL_TRACES_SAMPLER_ARG");
  if (text.empty()) return 1.0;
  double ratio = -1;
  const char* const end = std::to_address(text.end());
  if (std::from_chars(text.data(), end, ratio).ptr == end && ratio >= 0 && ratio <= 1) return ratio;
  return MakeError(ErrorKind::kInvalid, "OTEL_TRACES_SAMPLER_ARG is '{}'; use a ratio from 0 to 1",
                   ToPrintable(text));
}

// The SDK does not read OTEL_TRACES_SAMPLER or OTEL_TRACES_SAMPLER_ARG itself.
Result<std::unique_ptr<sdk::trace::Sampler>> MakeSampler() {
  constexpr std::string_view kParentBased = "parentbased_";
  std::string name = GetEnvironmentVariable("OTEL_TRACES_SAMPLER");
  if (name.empty()) name = "parentbased_always_on";
  const bool is_parent_based = name.starts_with(kParentBased);
  if (is_parent_based) name.erase(0, kParentBased.size());
  const double ratio = SP_TRY(ParseSamplingRatio(name));
  auto sampler = sdk::trace::TraceIdRatioBasedSamplerFactory::Create(ratio);
  if (is_parent_based) return sdk::trace::ParentBasedSamplerFactory::Create(std::move(sampler));
  return sampler;
}

}  // namespace

Result<std::unique_ptr<SpanExportPipeline>> SpanExportPipeline::Start(
    const TracingSettings& settings, std::string_view service) {
  bool is_disabled = false;
  sdk::common::GetBoolEnvironmentVariable("OTEL_SDK_DISABLED", is_disabled);
  if (is_disabled || GetEnvironmentVariable("OTEL_TRACES_EXPORTER") == "none") return nullptr;
  if (settings.otlp_endpoint.empty() && GetOtlpVariable("ENDPOINT").empty()) return nullptr;

  sdk::common::internal_log::GlobalLogHandler::SetLogHandler(
      std::shared_ptr<sdk::common::internal_log::LogHandler>(std::make_shared<SdkLogHandler>()));
  auto sampler = SP_TRY(MakeSampler());
  auto exporter = SP_TRY(MakeExporter(settings));

  sdk::resource::ResourceAttributes resource_attributes;
  if (GetEnvironmentVariable("OTEL_SERVICE_NAME").empty())
    resource_attributes.emplace("service.name", std::string(service));
  const sdk::trace::BatchSpanProcessorOptions batch_options{
      .max_queue_size = 16384,
      .schedule_delay_millis = std::chrono::seconds(1),
      .max_export_batch_size = 1024};

  auto pipeline = std::make_unique<SpanExportPipeline>();
  pipeline->provider_ = std::make_unique<sdk::trace::TracerProvider>(
      sdk::trace::BatchSpanProcessorFactory::Create(
          std::make_unique<StoppableExporter>(std::move(exporter), pipeline->is_stopped_),
          batch_options),
      sdk::resource::Resource::Create(resource_attributes), std::move(sampler));
  pipeline->tracer_ = pipeline->provider_->GetTracer("sidepost");
  return pipeline;
}

void SpanExportPipeline::Stop(Duration timeout) {
  // The SDK treats a timeout of 0 as infinite.
  if (timeout > Duration(0)) provider_->ForceFlush(timeout);
  is_stopped_ = true;
  provider_->Shutdown(kRequestTimeout);
}

}  // namespace sidepost::telemetry
