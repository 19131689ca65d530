#include "console/console.h"

#include <fmt/core.h>

#include <cstdint>
#include <cstdio>
#include <utility>
#include <vector>

#include "cli/commands.h"
#include "operations/services.h"
#include "runtime/signals.h"

namespace sidepost::cli {

void AddConsoleCommand(Command& root) {
  Command command =
      root.AddSubcommand("console", "Serve the web console for one or several services");
  const auto& port =
      command.AddIntegerOption("--port", "The port on 127.0.0.1; default: an ephemeral port");
  command.SetFooter("Example:\n  sidepost console -c orders.yaml -c payments.yaml");
  command.SetMultiTopologyAction([&](const std::vector<config::Topology>& services) -> Status {
    if (!std::in_range<std::uint16_t>(port.value_or(0))) {
      return MakeError(ErrorKind::kInvalid, "--port must be from 0 to 65535, not {}", *port);
    }
    SP_TRY(operations::ValidateDistinctServices(services));
    const runtime::StopSignals signals;
    const auto web_console = SP_TRY(console::StartConsole(services, port.value_or(0)));
    fmt::print("The console is at {}\nThe token is valid until Ctrl-C.\n", web_console.url);
    std::fflush(stdout);
    signals.Wait();
    return {};
  });
}

}  // namespace sidepost::cli
