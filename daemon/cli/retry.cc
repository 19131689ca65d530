#include "actions/held.h"
#include "cli/change.h"
#include "cli/commands.h"
#include "cli/request_options.h"

namespace sidepost::cli {
namespace {

void ConfigureHeldMessageCommand(Command command, decltype(&actions::RetryHeldMessages) action) {
  const auto filter = FilterOptions::AddAllExcept(command, {"reason"});
  const auto& max = AddMaxOption(command);
  SetChangeAction(command,
                  [&, filter, action](auto& session, auto& intent) -> Result<v1::ChangeResponse> {
                    v1::HeldRequest request;
                    SP_TRY(filter.ApplyTo(*request.mutable_filter()));
                    *request.mutable_intent() = intent;
                    request.set_max(SP_TRY(ParsePositiveCount("--max", max)));
                    return action(session, request);
                  });
}

}  // namespace

void AddRetryAndRejectCommands(Command& root) {
  ConfigureHeldMessageCommand(
      root.AddSubcommand("retry", "Immediately retry messages that hold their keys"),
      actions::RetryHeldMessages);
  ConfigureHeldMessageCommand(
      root.AddSubcommand("reject", "Dead-letter messages that hold their keys"),
      actions::RejectHeldMessages);
}

}  // namespace sidepost::cli
