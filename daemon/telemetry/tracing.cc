#include "telemetry/tracing.h"

#include <fmt/format.h>
#include <opentelemetry/trace/propagation/http_trace_context.h>
#include <opentelemetry/trace/tracer.h>

#include <array>
#include <string>
#include <utility>

#include "base/text.h"
#include "telemetry/span_export.h"

namespace sidepost::telemetry {
namespace {

namespace otel = opentelemetry;

// Set and cleared while no worker runs.
std::unique_ptr<SpanExportPipeline>& GetActivePipeline() {
  static std::unique_ptr<SpanExportPipeline> pipeline;
  return pipeline;
}

// Exposes a message's `traceparent` header to the W3C propagator.
class TraceparentCarrier : public otel::context::propagation::TextMapCarrier {
 public:
  explicit TraceparentCarrier(std::string_view value) : value_(value) {}

  [[nodiscard]] otel::nostd::string_view Get(otel::nostd::string_view key) const noexcept override {
    return key == otel::trace::propagation::kTraceParent ? otel::nostd::string_view(value_) : "";
  }

  void Set(otel::nostd::string_view key, otel::nostd::string_view value) noexcept override {
    if (key == otel::trace::propagation::kTraceParent) value_.assign(value.data(), value.size());
  }

  std::string TakeValue() && { return std::move(value_); }

 private:
  std::string value_;
};

otel::trace::SpanContext ParseTraceparent(std::string_view traceparent) {
  otel::context::Context empty;
  return otel::trace::GetSpan(otel::trace::propagation::HttpTraceContext().Extract(
                                  TraceparentCarrier(traceparent), empty))
      ->GetContext();
}

std::string FormatTraceparent(const otel::nostd::shared_ptr<otel::trace::Span>& span) {
  otel::context::Context empty;
  TraceparentCarrier carrier("");
  otel::trace::propagation::HttpTraceContext().Inject(carrier, otel::trace::SetSpan(empty, span));
  return std::move(carrier).TakeValue();
}

// Terms of OpenTelemetry's messaging semantic conventions, indexed by SpanKind.
struct Operation {
  std::string_view name;
  std::string_view type;
  otel::trace::SpanKind kind;
};
constexpr std::array<Operation, 3> kOperations{
    {{"publish", "send", otel::trace::SpanKind::kProducer},
     {"store", "receive", otel::trace::SpanKind::kConsumer},
     {"process", "process", otel::trace::SpanKind::kConsumer}}};

void SetSpanAttributes(otel::trace::Span& span, const Operation& operation,
                       const SpanAttributes& attributes) {
  const auto set_attribute = [&span](const char* name, std::string_view value) {
    if (!value.empty()) span.SetAttribute(name, ToPrintable(value));
  };
  set_attribute("messaging.system", "kafka");
  set_attribute("messaging.operation.name", operation.name);
  set_attribute("messaging.operation.type", operation.type);
  set_attribute("messaging.destination.name", attributes.topic);
  set_attribute("messaging.message.id", attributes.id);
  set_attribute("messaging.message.conversation_id", attributes.correlation_id);
  set_attribute("sidepost.event.type", attributes.type);
  set_attribute("sidepost.handler", attributes.handler);
  if (attributes.attempt > 0) span.SetAttribute("sidepost.attempt", attributes.attempt);
}

}  // namespace

Status StartTracing(const TracingSettings& settings, std::string_view service) {
  GetActivePipeline() = SP_TRY(SpanExportPipeline::Start(settings, service));
  return {};
}

void StopTracing(Duration timeout) {
  if (const auto pipeline = std::move(GetActivePipeline())) pipeline->Stop(timeout);
}

bool IsTracingEnabled() { return GetActivePipeline() != nullptr; }

struct Span::State {
  otel::nostd::shared_ptr<otel::trace::Span> span;
  std::string traceparent;
};

void Span::StateDeleter::operator()(State* state) const {
  const std::unique_ptr<State> owned(state);
  owned->span->End();
}

Span Span::Start(SpanKind kind, std::string_view traceparent, const SpanAttributes& attributes) {
  Span result;
  if (!IsTracingEnabled()) return result;

  const Operation& operation = kOperations.at(std::to_underlying(kind));
  otel::trace::StartSpanOptions options;
  options.kind = operation.kind;
  options.parent = ParseTraceparent(traceparent);
  const auto span = GetActivePipeline()->tracer().StartSpan(
      fmt::format("{} {}", operation.name, attributes.topic), options);
  if (span->IsRecording()) SetSpanAttributes(*span, operation, attributes);
  result.state_.reset(std::make_unique<State>(State{span, FormatTraceparent(span)}).release());
  return result;
}

std::string_view Span::GetTraceparentOr(std::string_view parent) const {
  return state_ ? state_->traceparent : parent;
}

void Span::EndWithError(std::string_view cause) {
  if (state_) state_->span->SetStatus(otel::trace::StatusCode::kError, ToPrintable(cause));
  End();
}

}  // namespace sidepost::telemetry
