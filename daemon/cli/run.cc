#include "cli/commands.h"
#include "runtime/daemon.h"

namespace sidepost::cli {

void AddRunCommand(Command& root) {
  Command command =
      root.AddSubcommand("run", "Run the sidecar: relay the outbox, fill and deliver the inbox");
  command.SetFooter("SIGTERM stops it gracefully, within the topology's shutdown_timeout.");
  command.SetTopologyAction(runtime::RunDaemon);
}

}  // namespace sidepost::cli
