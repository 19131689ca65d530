#include <fmt/format.h>

#include "actions/discard.h"
#include "cli/change.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "cli/request_options.h"
#include "reports/dead_letters.h"

namespace sidepost::cli {
namespace {

constexpr std::string_view kNoDeadLetters = "no dead letters match\n";

std::string FormatReplayedCell(const v1::DeadLetter& dead_letter) {
  return dead_letter.has_discarded_at() ? "(discarded)" : FormatTimeCell(dead_letter.replayed_at());
}

void PrintDeadLetters(const v1::ListDeadLettersResponse& page) {
  if (page.dead_letters().empty()) return fmt::print(kNoDeadLetters);
  Table table({"NUMBER", "FAILED", "HANDLER", "TYPE", "KEY", "ID", "REASON", "ATTEMPTS", "REPLAYED",
               "ERROR"});
  for (const v1::DeadLetter& dead_letter : page.dead_letters()) {
    table.AddRow({std::to_string(dead_letter.dead_letter()),
                  FormatTimeCell(dead_letter.failed_at()),
                  dead_letter.handler().empty() ? "(outbox)" : dead_letter.handler(),
                  dead_letter.type(), dead_letter.key(), dead_letter.id(), dead_letter.reason(),
                  std::to_string(dead_letter.attempts()), FormatReplayedCell(dead_letter),
                  dead_letter.erased() ? "(erased)" : dead_letter.error()});
  }
  table.Print();
  PrintNextPageHint(page.next_page_token());
}

void PrintDeadLetterGroups(const v1::SummarizeDeadLettersResponse& summary) {
  if (summary.groups().empty()) return fmt::print(kNoDeadLetters);
  Table table({"COUNT", "PENDING", "DIRECTION", "TYPE", "REASON", "HANDLERS", "FIRST", "LAST",
               "LAST ERROR"});
  for (const v1::DeadLetterGroup& group : summary.groups()) {
    table.AddRow({std::to_string(group.count()), std::to_string(group.pending()), group.direction(),
                  group.type(), group.reason(), fmt::to_string(fmt::join(group.handlers(), ", ")),
                  FormatTimeCell(group.first_failed_at()), FormatTimeCell(group.last_failed_at()),
                  group.last_error()});
  }
  table.Print();
}

template <typename Response>
void AddDeadLetterReport(Command command, const std::optional<PageOptions>& page,
                         Result<Response> (*run_report)(operations::Session&,
                                                        const v1::DeadLettersRequest&),
                         void (*print)(const Response&)) {
  const auto filter = FilterOptions::AddAllExcept(command, {});
  const auto& pending =
      command.AddFlag("--pending", "Exclude dead letters that were replayed, discarded or erased");
  const auto& json = AddJsonFlag(command);
  command.SetTopologyAction([&, filter, page, run_report, print](const auto& topology) -> Status {
    v1::DeadLettersRequest request;
    SP_TRY(filter.ApplyTo(*request.mutable_filter()));
    if (page) SP_TRY(page->ApplyTo(request));
    request.set_pending(pending);
    operations::Session session(topology);
    PrintResponse(SP_TRY(run_report(session, request)), json, print);
    return {};
  });
}

void AddDiscardCommand(Command command) {
  const auto filter = FilterOptions::AddAllExcept(command, {});
  const auto& max = AddMaxOption(command);
  command.SetFooter("Example: sidepost dead-letters discard --type Ping --why 'test traffic'");
  SetChangeAction(command, [&, filter](auto& session, auto& intent) -> Result<v1::ChangeResponse> {
    v1::DiscardDeadLettersRequest request;
    request.set_max(SP_TRY(ParsePositiveCount("--max", max)));
    *request.mutable_intent() = intent;
    SP_TRY(filter.ApplyTo(*request.mutable_filter()));
    return actions::DiscardDeadLetters(session, request);
  });
}

}  // namespace

void AddDeadLettersCommand(Command& root) {
  Command group = root.AddSubcommand(
      "dead-letters", "List, summarize or discard messages that could not be published or handled");
  Command list = group.AddSubcommand("list", "List dead letters, newest first");
  AddDeadLetterReport(list, PageOptions(list), reports::ListDeadLetters, PrintDeadLetters);
  AddDeadLetterReport(
      group.AddSubcommand("summary", "Group dead letters by direction, type and reason"),
      std::nullopt, reports::SummarizeDeadLetters, PrintDeadLetterGroups);
  AddDiscardCommand(group.AddSubcommand("discard", "Close pending dead letters without a replay"));
}

}  // namespace sidepost::cli
