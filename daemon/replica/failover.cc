#include "replica/failover.h"

#include <fmt/core.h>

#include <string>
#include <utility>

#include "telemetry/log.h"
#include "telemetry/metrics.h"

namespace sidepost::replica {
namespace {

telemetry::Counter GetFailoverCounter(telemetry::WorkerId worker) {
  static const telemetry::CounterFamily kFailovers(
      "sidepost_failovers_total", "Times that a failing worker yielded its work to other replicas.",
      {"worker"});
  return kFailovers.GetSeries({GetName(worker)});
}

std::string FormatWorkId(const WorkId& work) {
  return fmt::format("{}{}{}", GetName(work.worker), work.scope.empty() ? "" : " of ", work.scope);
}

}  // namespace

Failover::Failover(PeerHealth& peers, WorkId work, FailoverPolicy::Options options)
    : peers_(&peers), work_(std::move(work)), policy_(options) {
  GetFailoverCounter(work_.worker);  // Exports the series with the value 0.
}

bool Failover::Update(const std::optional<Failure>& failure, Instant now) {
  const bool was_yielding = policy_.is_yielding();
  policy_.Update(failure, peers_->GetAvailability(work_, now), now);
  peers_->SetLocalStatus(work_, policy_.failed_dependency(), now);
  if (policy_.is_yielding() == was_yielding) return was_yielding;

  if (was_yielding) {
    telemetry::LogInfo("{}: accepting work again", FormatWorkId(work_));
  } else if (failure) {
    telemetry::LogWarning("{}: yielding to other replicas, because {} is failing on this one",
                          FormatWorkId(work_),
                          GetName(telemetry::ComponentId{work_.worker, failure->dependency}));
    GetFailoverCounter(work_.worker).Add();
  }
  return !was_yielding;
}

}  // namespace sidepost::replica
