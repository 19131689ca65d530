#include "telemetry/health.h"

#include <algorithm>
#include <array>
#include <utility>

namespace sidepost::telemetry {

static_assert(std::ranges::all_of(kWorkers, [](const WorkerDefinition& worker) {
  return &GetDefinition(worker.id) == &worker;
}));

std::string_view GetName(HealthStatus status) {
  constexpr std::array<std::string_view, 3> kNames{"healthy", "degraded", "unhealthy"};
  return kNames.at(std::to_underlying(status));
}

bool Health::Report::IsAvailable(Dependency dependency) const {
  return std::ranges::none_of(components, [&](const auto& entry) {
    return entry.first.dependency == dependency && entry.second.status == HealthStatus::kUnhealthy;
  });
}

void Health::SetHealthy(ComponentId component) { SetStatus(component, HealthStatus::kHealthy, ""); }

void Health::SetDegraded(ComponentId component, std::string_view cause) {
  SetStatus(component, HealthStatus::kDegraded, cause);
}

void Health::SetUnhealthy(ComponentId component, std::string_view cause) {
  SetStatus(component, HealthStatus::kUnhealthy, cause);
}

void Health::SetStatus(ComponentId component, HealthStatus status, std::string_view cause) {
  const Timestamp now = GetWallTime();
  const std::scoped_lock lock(mutex_);
  ComponentState& state =
      components_.try_emplace(component, ComponentState{status, "", now}).first->second;
  if (state.status != status) state.since = now;
  state.status = status;
  state.cause = cause;
  if (status != HealthStatus::kHealthy) last_error_ = {component, state.cause, now};
}

void Health::RecordHeartbeat(WorkerId worker, Instant now) {
  const std::scoped_lock lock(mutex_);
  heartbeats_[worker] = now;
}

void Health::SetReady(bool is_ready) {
  const std::scoped_lock lock(mutex_);
  is_ready_ = is_ready;
  // Discards errors from start-up. A component that is still failing reports its error again.
  if (is_ready) last_error_.reset();
}

Health::Report Health::GetReport(Instant now) const {
  const std::scoped_lock lock(mutex_);
  Report report{.is_ready = is_ready_, .components = components_, .last_error = last_error_};
  for (const auto& [component, state] : components_) {
    report.status = std::max(report.status, state.status);
  }
  for (const auto& [worker, heartbeat_time] : heartbeats_) {
    const Duration age = std::max(GetInterval(heartbeat_time, now), Duration(0));
    const bool is_stuck = age >= kHeartbeatTimeout;
    report.workers[worker] = {.heartbeat_age = age, .is_stuck = is_stuck};
    report.is_live = report.is_live && !is_stuck;
  }
  if (!report.is_live || !report.is_ready) report.status = HealthStatus::kUnhealthy;
  return report;
}

}  // namespace sidepost::telemetry
