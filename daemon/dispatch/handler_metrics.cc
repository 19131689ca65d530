#include "dispatch/handler_metrics.h"

#include <utility>

#include "dead_letters/reasons.h"
#include "telemetry/log.h"

namespace sidepost::dispatch {

HandlerMetrics::HandlerMetrics(std::string name, const config::HandlerSettings& settings)
    : name_(std::move(name)),
      duration_(telemetry::HistogramFamily("sidepost_handler_duration_seconds",
                                           "From a delivery to its outcome.", {"handler"})
                    .GetSeries({name_})),
      latency_(telemetry::HistogramFamily("sidepost_process_latency_seconds",
                                          "From entering the inbox to being finished.", {"handler"})
                   .GetSeries({name_})),
      attached_(telemetry::GaugeFamily("sidepost_handler_attached",
                                       "Streams or reachable callbacks on this replica.",
                                       {"handler"})
                    .GetSeries({name_})),
      in_flight_(telemetry::GaugeFamily("sidepost_in_flight", "Deliveries that await an outcome.",
                                        {"handler"})
                     .GetSeries({name_})),
      breaker_open_(telemetry::GaugeFamily("sidepost_circuit_breaker_open",
                                           "1 while the handler's circuit breaker is open.",
                                           {"handler"})
                        .GetSeries({name_})) {
  for (const std::string& topic : settings.topics) {
    GetTopicCounters(topic);
    for (const std::string_view reason :
         {dead_letters::kRetryExhausted, dead_letters::kRejected,
          dead_letters::kDeserializationError, dead_letters::kTransportNonRetriable,
          dead_letters::kOutcomeConflict}) {
      dead_letters::CountDeadLetters(topic, name_, reason, 0);
    }
  }
}

const HandlerMetrics::TopicCounters& HandlerMetrics::GetTopicCounters(std::string_view topic) {
  static const telemetry::CounterFamily kProcessed(
      "sidepost_processed_total", "Messages that a handler finished.", {"topic", "handler"});
  static const telemetry::CounterFamily kFailed(
      "sidepost_failed_total", "Attempts of a handler that failed.", {"topic", "handler"});
  const auto it = topic_counters_.find(topic);
  if (it != topic_counters_.end()) return it->second;
  const TopicCounters counters{kProcessed.GetSeries({topic, name_}),
                               kFailed.GetSeries({topic, name_})};
  return topic_counters_.emplace(topic, counters).first->second;
}

void HandlerMetrics::RecordSettlement(const Settlement& settlement, SettlementResult result,
                                      Timestamp now) {
  const DeliveryAttempt& attempt = settlement.attempt;
  if (settlement.IsConflict() && result == SettlementResult::kNotFound) return;
  if (settlement.handler_duration) duration_.Observe(*settlement.handler_duration);
  if (settlement.IsSuccess(result)) {
    GetTopicCounters(attempt.topic).processed.Add();
    latency_.Observe(now - attempt.received_at);
    return;
  }
  if (settlement.action == Settlement::Action::kRelease) return;
  GetTopicCounters(attempt.topic).failed.Add();
  // The application's error may quote a payload, so it is not logged.
  if (settlement.dead_letter_reason.empty()) {
    telemetry::LogWarning(
        "handler {}: a delivery attempt failed (topic={}); `sidepost status` shows the error",
        name_, attempt.topic);
  } else {
    dead_letters::CountDeadLetters(attempt.topic, name_, settlement.dead_letter_reason);
    telemetry::LogError(
        "handler {}: a message was dead-lettered (topic={}, reason={}); see `sidepost dead-letters "
        "list`",
        name_, attempt.topic, settlement.dead_letter_reason);
  }
}

void HandlerMetrics::RecordBreakerChange(bool is_open) const {
  breaker_open_.Set(is_open ? 1 : 0);
  if (is_open) {
    telemetry::LogWarning(
        "handler {}: the circuit breaker is open; at most one delivery a second until one succeeds",
        name_);
  } else {
    telemetry::LogInfo("handler {}: the circuit breaker is closed", name_);
  }
}

void HandlerMetrics::SetGauges(std::size_t transport_count, std::size_t in_flight_count) const {
  attached_.Set(static_cast<double>(transport_count));
  in_flight_.Set(static_cast<double>(in_flight_count));
}

}  // namespace sidepost::dispatch
