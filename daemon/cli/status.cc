#include <fmt/format.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "cli/request_options.h"
#include "reports/status.h"

namespace sidepost::cli {
namespace {

void PrintReplicas(const v1::StatusResponse& status) {
  Table table({"ID", "HOST", "VERSION", "STARTED", "HEALTH", "RELAY", "ATTACHED"});
  for (const v1::ReplicaStatus& replica : status.replicas()) {
    table.AddRow(
        {replica.id(), replica.host(), replica.version(), FormatTimeCell(replica.started_at()),
         replica.live() ? replica.health()
                        : "no heartbeat since " + FormatTimeCell(replica.seen_at()),
         replica.relay() ? "yes" : "", fmt::to_string(fmt::join(replica.attached(), ", "))});
  }
  table.Print("Replicas");
}

void PrintBacklogs(const google::protobuf::RepeatedPtrField<v1::Backlog>& backlogs, bool is_inbox) {
  Table table({is_inbox ? "HANDLER" : "TOPIC", "BACKLOG", "OLDEST",
               is_inbox ? "FINISHED/S" : "COMMITTED/S", "HELD KEYS", "ATTACHED", "STATE"});
  for (const v1::Backlog& backlog : backlogs) {
    table.AddRow(
        {backlog.name(), fmt::format("{}{}", backlog.estimated() ? "~" : "", backlog.backlog()),
         FormatDurationCell(backlog.oldest_age()), fmt::format("{:.1f}", backlog.rate()),
         FormatCountCell(backlog.held_keys()),
         is_inbox ? fmt::format("{} of {}", backlog.attached_to(), backlog.declared_by()) : "",
         backlog.paused() ? "paused" : ""});
  }
  table.Print(is_inbox ? "Inbox" : "Outbox");
}

void PrintHeldKeys(const v1::StatusResponse& status) {
  Table table({"HANDLER", "TOPIC", "KEY", "ID", "ATTEMPTS", "WAITING", "NEXT ATTEMPT", "ERROR"});
  for (const v1::HeldKey& held : status.held_keys()) {
    table.AddRow({held.handler().empty() ? "(outbox)" : held.handler(), held.topic(), held.key(),
                  held.id(), std::to_string(held.attempts()), FormatDurationCell(held.age()),
                  held.has_due_at() ? FormatTimeCell(held.due_at()) : "due", held.last_error()});
  }
  table.Print("Oldest held keys");
}

void PrintOverdueAcks(const v1::StatusResponse& status) {
  Table table({"PID", "ROLE", "APPLICATION", "HANDLER", "ID", "IN TRANSACTION"});
  for (const v1::OverdueAck& ack : status.overdue_acks()) {
    table.AddRow({std::to_string(ack.pid()), ack.role(), ack.application(), ack.handler(), ack.id(),
                  FormatDurationCell(ack.transaction_age())});
  }
  table.Print("Backends holding an ack past its deadline");
}

void PrintUpgradeProgress(const v1::SchemaStatus& schema) {
  if (schema.finalize_due()) {
    fmt::print(
        "The schema is not finalized. Once no rollback is needed, run `sidepost migrate "
        "--finalize`.\n");
  } else if (!schema.other_release_replicas().empty()) {
    fmt::print("Replicas of another release: {}\n",
               ToPrintable(fmt::to_string(fmt::join(schema.other_release_replicas(), ", "))));
  }
  if (!schema.pending_indexes().empty()) {
    fmt::print("Indexes not yet built: {}\n", fmt::join(schema.pending_indexes(), ", "));
  }
}

void PrintStatus(const v1::StatusResponse& status) {
  fmt::print("{} is {}\n", status.service(), status.health());
  for (const std::string& problem : status.problems()) fmt::print("  - {}\n", ToPrintable(problem));
  PrintUpgradeProgress(status.schema());
  PrintReplicas(status);
  PrintBacklogs(status.outbox(), false);
  if (status.delayed() > 0) fmt::print("Delayed and not yet due: {}\n", status.delayed());
  PrintBacklogs(status.handlers(), true);
  PrintHeldKeys(status);
  PrintOverdueAcks(status);
  fmt::print("\nPending dead letters: {} outbox, {} inbox\n", status.outbox_dead_letters(),
             status.inbox_dead_letters());
}

}  // namespace

void AddStatusCommand(Command& root) {
  Command command = root.AddSubcommand("status", "Show health, replicas, backlogs and held keys");
  const auto& requires_healthy =
      command.AddFlag("--check", "Exit with 1 unless the service is healthy");
  const auto& json = AddJsonFlag(command);
  command.SetTopologyAction([&](const config::Topology& topology) -> Status {
    operations::Session session(topology);
    const v1::StatusResponse status = SP_TRY(reports::GetStatus(session, {}));
    PrintResponse(status, json, PrintStatus);
    if (!requires_healthy || status.health() == "healthy") return {};
    return MakeError(ErrorKind::kInternal, "{} is {}", status.service(), status.health());
  });
}

}  // namespace sidepost::cli
