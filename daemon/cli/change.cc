#include "cli/change.h"

#include <pwd.h>
#include <unistd.h>

#include <utility>

#include "base/text.h"
#include "cli/report.h"
#include "cli/request_options.h"
#include "operations/format.h"

namespace sidepost::cli {
namespace {

std::string GetLoginName() {
  const passwd* user = getpwuid(getuid());
  return user == nullptr ? fmt::format("uid {}", getuid()) : ToPrintable(user->pw_name);
}

// Prints `row_count` to stderr at most once per second, starting after the first second.
operations::Session::ProgressCallback MakeProgressPrinter() {
  return [last_print_time = Clock::now()](std::uint64_t row_count) mutable {
    if (Clock::now() - last_print_time < std::chrono::seconds(1)) return;
    last_print_time = Clock::now();
    fmt::print(stderr, "{} rows so far\n", row_count);
  };
}

void PrintChangeResponse(const v1::ChangeResponse& change) {
  fmt::print("{} ({}audit row {})\n", ToPrintable(change.summary()),
             change.dry_run() ? "dry run, " : "", change.audit_id());
  for (const std::string& detail : change.details()) fmt::print("  {}\n", ToPrintable(detail));
  if (change.next_after() != 0) {
    fmt::print("More messages match; continue with --after {}\n", change.next_after());
  } else if (change.more()) {
    fmt::print("More messages match than --max allows in one run.\n");
  }
}

}  // namespace

ChangeOptions::ChangeOptions(Command& command)
    : is_dry_run_(
          &command.AddFlag("--dry-run", "Report what would change; only the audit row is written")),
      by_(&command.AddOption("--by", "The operator, for the audit log (default: your login name)")),
      why_(&command.AddOption("--why", "The reason, for the audit log")),
      is_json_(&AddJsonFlag(command)) {}

Status ChangeOptions::RunAction(const config::Topology& topology,
                                const ChangeAction& action) const {
  v1::Intent intent;
  intent.set_dry_run(*is_dry_run_);
  intent.set_by(by_->value_or(GetLoginName()));
  intent.set_why(why_->value_or(""));
  operations::Session session(topology, MakeProgressPrinter());
  const v1::ChangeResponse change = SP_TRY(action(session, intent));
  PrintResponse(change, *is_json_, PrintChangeResponse);
  if (change.busy() == 0) return {};
  return MakeError(
      ErrorKind::kConflict,
      "skipped {} locked by an open transaction; run this again, or see `sidepost status`",
      operations::FormatCount(change.busy(), "message"));
}

void SetChangeAction(Command& command, ChangeAction action) {
  command.SetTopologyAction(
      [options = ChangeOptions(command), action = std::move(action)](const auto& topology) {
        return options.RunAction(topology, action);
      });
}

}  // namespace sidepost::cli
