#pragma once

// OpenTelemetry spans whose parent is a message's W3C `traceparent`. With tracing disabled (the
// default), a Span costs one load and one branch, and the trace context is propagated unchanged:
//
//   auto span = Span::Start(SpanKind::kPublish, row.traceparent, {.topic = topic, .id = row.id});
//   headers.Add("traceparent", span.GetTraceparentOr(row.traceparent));
//   ...
//   span.End();  // Or span.EndWithError("cause"), or let it go out of scope.

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/result.h"
#include "base/time.h"
#include "telemetry/settings.h"

namespace sidepost::telemetry {

// Enables tracing if `settings` or the OTEL_* variables configure a collector. Call it before any
// worker starts. Call StopTracing(), which flushes for at most `timeout`, after all have stopped.
Status StartTracing(const TracingSettings& settings, std::string_view service);
void StopTracing(Duration timeout);

// Lets a hot loop skip building SpanAttributes.
bool IsTracingEnabled();

enum class SpanKind : std::uint8_t {
  kPublish,     // Outbox to Kafka.
  kInboxWrite,  // Kafka to inbox.
  kProcess,     // One attempt of a handler.
};

// Empty and zero attributes are omitted from the span.
struct SpanAttributes {
  std::string_view topic{};
  std::string_view id{};
  std::string_view type{};
  std::string_view correlation_id{};
  std::string_view handler{};
  int attempt = 0;
};

// Movable; used by one thread at a time.
class Span {
 public:
  Span() = default;  // A no-op span.

  // Starts a child span of `traceparent`, or a root span if `traceparent` is empty or malformed.
  static Span Start(SpanKind kind, std::string_view traceparent, const SpanAttributes& attributes);

  // Returns the trace context to propagate: this span's, or `parent` if tracing is disabled. The
  // view is valid until End() or EndWithError().
  [[nodiscard]] std::string_view GetTraceparentOr(std::string_view parent) const;

  void End() { state_.reset(); }

  // Ends the span with an error status. `cause` must not contain a payload.
  void EndWithError(std::string_view cause);

 private:
  struct State;
  struct StateDeleter {
    void operator()(State* state) const;
  };
  std::unique_ptr<State, StateDeleter> state_;
};

}  // namespace sidepost::telemetry
