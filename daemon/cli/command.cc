#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <cstdio>
#include <utility>

#include "base/text.h"
#include "base/version.h"
#include "config/load.h"

namespace sidepost::cli {
namespace {

constexpr int kUsageExitCode = 2;
constexpr std::string_view kExitCodeHelp =
    "Exit codes: 0 done; 1 failed; 2 bad arguments or topology; 3 not found; 4 conflict;\n"
    "5 Postgres or Kafka unavailable; 6 access denied.";

int GetExitCode(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalid:
      return kUsageExitCode;
    case ErrorKind::kNotFound:
      return 3;
    case ErrorKind::kConflict:
      return 4;
    case ErrorKind::kUnavailable:
      return 5;
    case ErrorKind::kDenied:
      return 6;
    default:
      return 1;
  }
}

std::string FormatUsageError(const CLI::App* root, const CLI::Error& error) {
  std::string path = "sidepost";
  const CLI::App* command = root;
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
    path += " " + command->get_name();
  }
  std::vector<std::string_view> names;
  for (const CLI::App* subcommand : command->get_subcommands({}))
    names.emplace_back(subcommand->get_name());
  const std::vector<std::string> unknown = command->remaining();
  const std::string cause = names.empty() || unknown.empty() || unknown.front().starts_with('-')
                                ? ToPrintable(error.what())
                                : fmt::format("unknown command {}{}", ToPrintable(unknown.front()),
                                              FormatSuggestion(unknown.front(), names));
  return fmt::format("sidepost: {}\nSee `{} --help`.\n", cause, path);
}

}  // namespace

struct Command::ParserState {
  std::vector<std::shared_ptr<void>> values;
  std::function<Status()> selected_action;
};

template <typename T>
T& Command::AllocateValue() {
  auto value = std::make_shared<T>();
  state_->values.push_back(value);
  return *value;
}

Command Command::AddSubcommand(const std::string& name, const std::string& description) {
  app_->require_subcommand(1);
  CLI::App& command = *app_->add_subcommand(name, description);
  command.require_subcommand(0, 0)->footer("");
  return {command, *state_};
}

const bool& Command::AddFlag(const std::string& name, const std::string& help) {
  auto& value = AllocateValue<bool>();
  app_->add_flag(name, value, help);
  return value;
}

const std::optional<std::string>& Command::AddOption(const std::string& name,
                                                     const std::string& help) {
  auto& value = AllocateValue<std::optional<std::string>>();
  app_->add_option_function<std::string>(
      name, [&value](const std::string& text) { value = text; }, help);
  return value;
}

const std::string& Command::AddRequiredOption(const std::string& name, const std::string& help) {
  auto& value = AllocateValue<std::string>();
  app_->add_option(name, value, help)->required();
  return value;
}

const std::vector<std::string>& Command::AddRepeatedOption(const std::string& name,
                                                           const std::string& help) {
  auto& values = AllocateValue<std::vector<std::string>>();
  app_->add_option(name, values, help)->allow_extra_args(false);
  return values;
}

const std::optional<std::int64_t>& Command::AddIntegerOption(const std::string& name,
                                                             const std::string& help) {
  auto& value = AllocateValue<std::optional<std::int64_t>>();
  const auto parse = [&value, name](const std::string& text) {
    value = ParseInteger<std::int64_t>(TrimWhitespace(text));
    if (!value) throw CLI::ValidationError(name, text + " is not an integer");
  };
  app_->add_option_function<std::string>(name, parse, help)->type_name("N");
  return value;
}

void Command::SetFooter(const std::string& text) { app_->footer(text); }

void Command::SetAction(std::function<Status()> action) {
  app_->callback([state = state_, action = std::move(action)] { state->selected_action = action; });
}

void Command::SetTopologyAction(std::function<Status(const config::Topology&)> action) {
  auto& path = AllocateValue<std::string>();
  app_->add_option("-c,--config", path, "The topology file")
      ->type_name("FILE")
      ->envname("SIDEPOST_CONFIG")
      ->required();
  SetAction([&path, action = std::move(action)]() -> Status {
    return action(SP_TRY(config::Load(path)));
  });
}

const std::vector<std::string>& Command::AddTopologyPathsOption() {
  auto& paths = AllocateValue<std::vector<std::string>>();
  app_->add_option("-c,--config", paths, "A topology file; repeat it for several services")
      ->type_name("FILE")
      ->envname("SIDEPOST_CONFIG")
      ->required();
  return paths;
}

void Command::SetMultiTopologyAction(
    std::function<Status(const std::vector<config::Topology>&)> action) {
  SetAction([&paths = AddTopologyPathsOption(), action = std::move(action)]() -> Status {
    std::vector<config::Topology> topologies;
    topologies.reserve(paths.size());
    for (const std::string& path : paths) topologies.push_back(SP_TRY(config::Load(path)));
    return action(topologies);
  });
}

int Command::Main(int argc, char** argv, const std::function<void(Command&)>& add_commands) {
  CLI::App app("A transactional outbox and inbox for any service, on Postgres and Kafka.",
               "sidepost");
  app.set_version_flag("--version", fmt::format("sidepost {}", kVersion));
  app.failure_message(FormatUsageError);
  ParserState state;
  Command root(app, state);
  add_commands(root);
  app.footer(std::string(kExitCodeHelp));
  if (argc < 2) {
    fmt::print(stderr, "{}", app.help());
    return kUsageExitCode;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageExitCode;
  }
  const Status status = state.selected_action();
  if (status) return 0;
  std::fflush(stdout);
  fmt::print(stderr, "sidepost: {}\n", status.error().message);
  return GetExitCode(status.error().kind);
}

}  // namespace sidepost::cli
