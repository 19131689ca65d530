#include "dispatch/breaker_reporter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstddef>
#include <optional>
#include <utility>

namespace sidepost::dispatch {
namespace {

constexpr telemetry::ComponentId kHandlersComponent{telemetry::WorkerId::kDispatch,
                                                    telemetry::Dependency::kHandlers};
constexpr std::size_t kMaxDescribedBreakers = 5;

replica::WorkId GetHandlerWorkId(const std::string& handler_name) {
  return {.worker = telemetry::WorkerId::kDispatch, .scope = handler_name};
}

std::string DescribeOpenBreaker(Handler& handler, bool is_yielding) {
  const config::HandlerSettings& settings = handler.settings();
  const std::string cause =
      handler.scheduler().breaker().state() == CircuitBreaker::State::kOpenAfterFailures
          ? fmt::format("failure_threshold={} first attempts failed in a row",
                        settings.circuit_breaker.failure_threshold)
          : fmt::format("no outcome arrived for twice ack_timeout={}",
                        FormatDuration(settings.ack_timeout));
  return fmt::format("the circuit breaker of handler {} is open: {}{}", handler.name(), cause,
                     is_yielding ? ", and other replicas own its shards" : "");
}

}  // namespace

BreakerReporter::BreakerReporter(const replica::Replica& replica) : replica_(replica) {
  for (const auto& [name, settings] : replica.topology.handlers) {
    failovers_.emplace_back(replica.peers, GetHandlerWorkId(name));
  }
}

std::vector<Scheduler::FailoverState> BreakerReporter::Update(std::deque<Handler>& handlers,
                                                              Instant now) {
  std::vector<Scheduler::FailoverState> states(handlers.size());
  std::vector<std::string> causes;
  for (std::size_t i = 0; i < handlers.size(); ++i) {
    Handler& handler = handlers[i];
    const bool is_open = handler.scheduler().breaker().is_open();
    if (handler.IsAttached()) {
      // Failure::threshold exceeds the delay of the peers' reports, so no shard moves when a shared
      // dependency opens every replica's breaker.
      std::optional<replica::Failure> failure;
      if (is_open) failure = replica::Failure{.dependency = kHandlersComponent.dependency};
      states[i] = {.has_healthy_peer =
                       replica_.peers.GetAvailability(GetHandlerWorkId(handler.name()), now) ==
                       replica::PeerAvailability::kAvailable,
                   .is_yielding = failovers_[i].Update(failure, now)};
    } else {
      failovers_[i].Withdraw();
    }
    if (is_open) causes.push_back(DescribeOpenBreaker(handler, states[i].is_yielding));
  }
  if (causes.size() > kMaxDescribedBreakers) {
    const std::size_t omitted_count = causes.size() - kMaxDescribedBreakers;
    causes.resize(kMaxDescribedBreakers);
    causes.push_back(fmt::format("and {} more", omitted_count));
  }
  std::string cause = fmt::to_string(fmt::join(causes, "; "));
  if (cause == health_cause_) return states;
  health_cause_ = std::move(cause);
  if (health_cause_.empty()) {
    replica_.health.SetHealthy(kHandlersComponent);
  } else {
    replica_.health.SetDegraded(kHandlersComponent, health_cause_);
  }
  return states;
}

}  // namespace sidepost::dispatch
