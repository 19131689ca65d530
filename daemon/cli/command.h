#pragma once

// The interface for defining a subcommand. Each subcommand has its own source file and is
// registered in commands.cc. Only command.cc includes CLI11.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/topology.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace sidepost::cli {

// Declares a command's options and its action:
//
//   void AddPauseCommand(Command& root) {
//     Command command = root.AddSubcommand("pause", "Stops deliveries to a handler");
//     auto& handler = command.AddOption("--handler", "The handler's name");
//     command.SetTopologyAction([&](const config::Topology& topology) -> Status { ... });
//   }
//
// Each Add method for an option returns a reference to its value, which is assigned before the
// action runs and outlives it. A `name` without leading dashes declares a positional argument.
class Command {
 public:
  Command AddSubcommand(const std::string& name, const std::string& description);

  const bool& AddFlag(const std::string& name, const std::string& help);
  const std::optional<std::string>& AddOption(const std::string& name, const std::string& help);
  const std::string& AddRequiredOption(const std::string& name, const std::string& help);
  const std::vector<std::string>& AddRepeatedOption(const std::string& name,
                                                    const std::string& help);
  const std::optional<std::int64_t>& AddIntegerOption(const std::string& name,
                                                      const std::string& help);

  // Adds a repeatable `-c FILE`, for an action that loads the topology files itself.
  const std::vector<std::string>& AddTopologyPathsOption();

  // Sets the text that follows the options in --help, such as examples.
  void SetFooter(const std::string& text);

  // Each sets the action. If it fails, the error is printed and its kind determines the exit code.
  // The last two add `-c FILE`, which defaults to $SIDEPOST_CONFIG, and load the topology.
  void SetAction(std::function<Status()> action);
  void SetTopologyAction(std::function<Status(const config::Topology&)> action);
  void SetMultiTopologyAction(std::function<Status(const std::vector<config::Topology>&)> action);

  // Parses the arguments, runs the selected command's action, and returns the exit code.
  static int Main(int argc, char** argv, const std::function<void(Command&)>& add_commands);

 private:
  struct ParserState;
  Command(CLI::App& app, ParserState& state) : app_(&app), state_(&state) {}

  template <typename T>
  T& AllocateValue();

  CLI::App* app_;
  ParserState* state_;
};

}  // namespace sidepost::cli
