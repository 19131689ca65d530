#include "actions/replay.h"
#include "cli/change.h"
#include "cli/commands.h"
#include "cli/request_options.h"

namespace sidepost::cli {

void AddReplayCommand(Command& root) {
  Command command = root.AddSubcommand("replay", "Requeue dead letters or retained messages");
  const auto filter = FilterOptions::AddAllExcept(command, {});
  const auto& max = AddMaxOption(command);
  const auto& retained = command.AddFlag(
      "--retained", "Replay retained messages that --handler finished, skipped or never received");
  const auto& after =
      command.AddIntegerOption("--after", "Continue a --retained replay after this position");
  const auto& redeliver = command.AddFlag(
      "--redeliver", "Also replay OUTCOME_CONFLICT dead letters, whose effects may exist");
  command.SetFooter(
      "Example: sidepost replay --handler mark-paid --from 2h --why 'fixed in 1.4.2'");
  SetChangeAction(command, [&, filter](auto& session, auto& intent) -> Result<v1::ChangeResponse> {
    v1::ReplayRequest request;
    SP_TRY(filter.ApplyTo(*request.mutable_filter()));
    *request.mutable_intent() = intent;
    request.set_max(SP_TRY(ParsePositiveCount("--max", max)));
    request.set_retained(retained);
    request.set_redeliver(redeliver);
    request.set_after(after.value_or(0));
    return actions::ReplayMessages(session, request);
  });
}

}  // namespace sidepost::cli
