#include "adopt/adopt.h"

#include <fmt/core.h>

#include <string>

#include "cli/commands.h"

namespace sidepost::cli {

void AddAdoptCommand(Command& root) {
  Command command =
      root.AddSubcommand("adopt", "Copy new rows of an existing outbox table to Sidepost");
  const auto& table = command.AddRequiredOption("TABLE", "The table, in the topology's database");
  const auto& preset =
      command.AddOption("--preset", "debezium: the table layout of its outbox event router");
  const auto& maps = command.AddRepeatedOption(
      "--map", "FIELD=COLUMN, for a field of publish(); default: a column of the field's name");
  const auto& topic = command.AddOption(
      "--topic", "A topic name; {COLUMN} is replaced with the value; default: the routes");
  const auto& apply = command.AddFlag("--apply", "Run the SQL; without this it is only printed");
  const auto& undo = command.AddFlag("--undo", "Drop the trigger; implies --apply");
  command.SetFooter(
      "Examples:\n"
      "  sidepost adopt outbox --preset debezium\n"
      "  sidepost adopt events --map type=name,payload=body,key=order_id --topic orders --apply\n"
      "  sidepost adopt events --undo");
  command.SetTopologyAction([&](const config::Topology& topology) -> Status {
    const adopt::Request request{
        .table_name = table,
        .mapping = {.preset = preset, .topic_pattern = topic, .column_mappings = maps},
        .apply = apply || undo,
        .undo = undo};
    const std::string script = SP_TRY(adopt::AdoptTable(topology, request));
    fmt::print("{}", script);
    if (request.apply) {
      fmt::print("\n-- Done: new rows {} to Sidepost's outbox.\n",
                 undo ? "no longer go" : "now go");
    }
    return {};
  });
}

}  // namespace sidepost::cli
