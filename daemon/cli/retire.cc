#include "actions/retire.h"
#include "cli/change.h"
#include "cli/commands.h"

namespace sidepost::cli {

void AddRetireCommand(Command& root) {
  Command command = root.AddSubcommand(
      "retire", "Remove a handler that no replica declares any more, with its queue");
  const auto& handler = command.AddRequiredOption("handler,--handler", "The handler's name");
  SetChangeAction(command, [&](auto& session, auto& intent) {
    v1::RetireRequest request;
    request.set_handler(handler);
    *request.mutable_intent() = intent;
    return actions::RetireHandler(session, request);
  });
}

}  // namespace sidepost::cli
