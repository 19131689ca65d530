#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "cli/commands.h"
#include "dev/environment.h"
#include "runtime/daemon.h"
#include "runtime/signals.h"

namespace sidepost::cli {
namespace {

constexpr std::string_view kStarterHint = R"text(
The event type Hello goes to the topic dev.events, and from there to the handler hello:

  psql "$DATABASE_URL" -c "SELECT sidepost.publish('Hello', 'world', key => 'k1')"
  grpcurl -plaintext -d @ 127.0.0.1:7420 sidepost.v1.Sidecar/Subscribe
    (type {"open": {"handler": "hello"}}, then {"outcomes": [{"token": "...", "ack": {}}]})
  sidepost status
)text";

void PrintDevInstructions(const dev::Environment& environment) {
  fmt::print("To connect from another shell:\n\n");
  fmt::print("  export DATABASE_URL={}\n  export KAFKA_BROKERS={}\n", environment.postgres->url(),
             environment.topology.kafka.brokers);
  if (environment.file_names_another_database) {
    fmt::print("\nOther commands will use the database that {} names, not this one.\n",
               environment.topology_path);
  } else {
    fmt::print("  export SIDEPOST_CONFIG='{}'\n",
               std::filesystem::absolute(environment.topology_path).string());
  }
  if (environment.uses_starter_topology) fmt::print("{}", kStarterHint);
  fmt::print("\nCtrl-C stops it and deletes the database.{}\n\n",
             environment.mock_cluster
                 ? " The embedded broker retains 5 MiB per partition, in memory."
                 : "");
  std::fflush(stdout);
}

}  // namespace

void AddDevCommand(Command& root) {
  Command command =
      root.AddSubcommand("dev", "Run the sidecar on a temporary Postgres and an embedded broker");
  const auto& file =
      command.AddOption("-c,--config", "The topology file; default: a starter topology");
  const auto& brokers =
      command.AddOption("--kafka", "HOST:PORT of a broker to use instead of the embedded one");
  command.SetFooter(
      "Requires the Postgres server binaries. The database and brokers in the topology file are\n"
      "not used. All data is deleted on exit.");
  command.SetAction([&]() -> Status {
    // Blocks SIGINT and SIGTERM until the daemon waits for them, so that an early signal also
    // deletes the temporary database.
    const runtime::StopSignals signals;
    const char* env_path = std::getenv("SIDEPOST_CONFIG");
    const dev::Environment environment =
        SP_TRY(dev::StartEnvironment(file || env_path == nullptr ? file : env_path, brokers));
    PrintDevInstructions(environment);
    return runtime::RunDaemon(environment.topology);
  });
}

}  // namespace sidepost::cli
