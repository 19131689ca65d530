#include "reports/diagnosis.h"

#include <algorithm>

#include "operations/format.h"
#include "telemetry/health.h"

namespace sidepost::reports {
namespace {

using telemetry::HealthStatus;

void DiagnoseHandler(const v1::Backlog& handler, bool has_live_replica,
                     v1::StatusResponse& status) {
  const std::string& name = handler.name();
  if (handler.paused()) status.add_problems(fmt::format("handler {} is paused", name));
  if (has_live_replica && handler.declared_by() == 0) {
    status.add_problems(fmt::format(
        "no live replica declares handler {0}, and it queues until `sidepost retire {0}`", name));
  } else if (has_live_replica && handler.attached_to() == 0 && handler.backlog() > 0) {
    status.add_problems(fmt::format("no application is attached to handler {}", name));
  }
  if (handler.held_keys() > 0) {
    status.add_problems(fmt::format("handler {} has {}", name,
                                    operations::FormatCount(handler.held_keys(), "held key")));
  }
}

}  // namespace

void DiagnoseHealth(v1::StatusResponse& status) {
  bool has_live_replica = false;
  bool has_working_replica = false;
  for (const v1::ReplicaStatus& replica : status.replicas()) {
    if (!replica.live()) continue;
    has_live_replica = true;
    has_working_replica =
        has_working_replica || replica.health() != GetName(HealthStatus::kUnhealthy);
    for (const std::string& problem : replica.problems()) {
      if (std::ranges::count(status.problems(), problem) == 0) status.add_problems(problem);
    }
  }
  if (!has_live_replica) status.add_problems("no replica is running");
  if (status.outbox_paused()) status.add_problems("the outbox is paused");
  for (const v1::Backlog& topic : status.outbox()) {
    if (topic.held_keys() == 0) continue;
    status.add_problems(fmt::format("topic {} has {}", topic.name(),
                                    operations::FormatCount(topic.held_keys(), "held key")));
  }
  for (const v1::Backlog& handler : status.handlers()) {
    DiagnoseHandler(handler, has_live_replica, status);
  }
  for (const v1::OverdueAck& ack : status.overdue_acks()) {
    status.add_problems(fmt::format("backend {} holds an ack past its deadline", ack.pid()));
  }

  HealthStatus health =
      status.problems().empty() ? HealthStatus::kHealthy : HealthStatus::kDegraded;
  if (!has_working_replica) health = HealthStatus::kUnhealthy;
  status.set_health(std::string(GetName(health)));
}

}  // namespace sidepost::reports
