#include "actions/pause.h"
#include "cli/change.h"
#include "cli/commands.h"

namespace sidepost::cli {
namespace {

void ConfigurePauseCommand(Command command, decltype(&actions::PauseTarget) action) {
  const auto& handler = command.AddOption("handler,--handler", "A handler's name");
  const auto& outbox = command.AddFlag("--outbox", "Target the outbox instead of a handler");
  SetChangeAction(command, [&, action](auto& session, auto& intent) {
    v1::PauseRequest request;
    request.set_handler(handler.value_or(""));
    request.set_outbox(outbox);
    *request.mutable_intent() = intent;
    return action(session, request);
  });
}

}  // namespace

void AddPauseAndResumeCommands(Command& root) {
  ConfigurePauseCommand(
      root.AddSubcommand("pause", "Pause a handler or the outbox on all replicas"),
      actions::PauseTarget);
  ConfigurePauseCommand(root.AddSubcommand("resume", "Resume a paused handler or the outbox"),
                        actions::ResumeTarget);
}

}  // namespace sidepost::cli
