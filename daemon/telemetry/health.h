#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "telemetry/component.h"

namespace sidepost::telemetry {

// In order of severity. kDegraded: part of the work is blocked. kUnhealthy: all of it is.
enum class HealthStatus : std::uint8_t { kHealthy, kDegraded, kUnhealthy };

std::string_view GetName(HealthStatus status);

// The in-memory state that the HTTP probes report. Thread-safe; no method blocks on I/O.
//
// Causes are served on the HTTP port, so they must contain no payload, key or secret.
class Health {
 public:
  // A worker with no heartbeat for this long is stuck, which fails /livez.
  static constexpr Duration kHeartbeatTimeout = std::chrono::seconds(120);

  struct ComponentState {
    HealthStatus status = HealthStatus::kHealthy;
    std::string cause;
    Timestamp since;
  };
  struct WorkerState {
    Duration heartbeat_age;
    bool is_stuck;
  };
  struct LastError {
    ComponentId component;
    std::string cause;
    Timestamp at;
  };
  struct Report {
    // The worst component status, or kUnhealthy unless both is_live and is_ready.
    HealthStatus status = HealthStatus::kHealthy;
    bool is_live = true;
    bool is_ready = false;
    std::map<ComponentId, ComponentState> components;
    std::map<WorkerId, WorkerState> workers;
    std::optional<LastError> last_error;

    // False if any worker is unhealthy because of `dependency`.
    [[nodiscard]] bool IsAvailable(Dependency dependency) const;
  };

  // Each replaces the component's state, without logging.
  void SetStatus(ComponentId component, HealthStatus status, std::string_view cause);
  void SetHealthy(ComponentId component);
  void SetDegraded(ComponentId component, std::string_view cause);
  void SetUnhealthy(ComponentId component, std::string_view cause);

  // Each worker calls this in every iteration of its loop, also during an outage.
  void RecordHeartbeat(WorkerId worker, Instant now = Clock::now());

  // Set once the schema has been checked and gRPC is serving.
  void SetReady(bool is_ready);

  [[nodiscard]] Report GetReport(Instant now = Clock::now()) const;

 private:
  mutable std::mutex mutex_;
  bool is_ready_ = false;
  std::map<ComponentId, ComponentState> components_;
  std::map<WorkerId, Instant> heartbeats_;
  std::optional<LastError> last_error_;
};

}  // namespace sidepost::telemetry
