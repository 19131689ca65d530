#pragma once

// Typed names for the workers of a replica and for the components whose health they report.

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace sidepost::telemetry {

enum class WorkerId : std::uint8_t { kDispatch, kHousekeeping, kIntake, kHeartbeat, kRelay };

struct WorkerDefinition {
  WorkerId id;
  // Used in /health, the log, the thread name, application_name and the NOTIFY channel.
  std::string_view name;
  bool pins_plans = true;  // See postgres::Options::pin_plans.
  bool listens = false;    // To `NOTIFY <schema>_<name>`.
};

// Indexed by WorkerId.
inline constexpr auto kWorkers = std::to_array<WorkerDefinition>({
    {.id = WorkerId::kDispatch, .name = "dispatch", .listens = true},
    {.id = WorkerId::kHousekeeping, .name = "housekeeping"},
    {.id = WorkerId::kIntake, .name = "intake"},
    {.id = WorkerId::kHeartbeat, .name = "presence", .pins_plans = false},
    {.id = WorkerId::kRelay, .name = "relay", .listens = true},
});

constexpr const WorkerDefinition& GetDefinition(WorkerId worker) {
  return kWorkers.at(std::to_underlying(worker));
}

constexpr std::string_view GetName(WorkerId worker) { return GetDefinition(worker).name; }

// What a worker needs in order to make progress.
enum class Dependency : std::uint8_t { kHandlers, kKafka, kOutbox, kPostgres, kTopics };

constexpr std::string_view GetName(Dependency dependency) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"handlers", "kafka", "outbox", "postgres", "topics"});
  return kNames.at(std::to_underlying(dependency));
}

struct ComponentId {
  WorkerId worker;
  Dependency dependency;

  auto operator<=>(const ComponentId&) const = default;
};

// `<worker>.<dependency>`, as in /health.
inline std::string GetName(ComponentId component) {
  return std::string(GetName(component.worker)).append(".").append(GetName(component.dependency));
}

}  // namespace sidepost::telemetry
