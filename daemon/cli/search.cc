#include <vector>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "cli/request_options.h"
#include "operations/services.h"
#include "reports/search.h"

namespace sidepost::cli {
namespace {

void PrintCausationTree(const v1::SearchResponse& page) {
  fmt::print("\nCausation\n");
  for (const v1::JourneyNode& node : page.tree()) {
    const std::string indent(std::size_t{node.depth()} * 4, ' ');
    fmt::print("{}* {} {} on {}\n", indent,
               node.type().empty() ? "(no type)" : ToPrintable(node.type()),
               ToPrintable(node.id(), 100), ToPrintable(node.topic()));
    for (const v1::Hop& hop : node.hops()) {
      std::string line = fmt::format("{} {}", hop.service(), hop.stage());
      if (!hop.handler().empty()) line += ' ' + hop.handler();
      line += ": " + hop.state();
      if (hop.has_took()) line += ", " + FormatDurationCell(hop.took());
      if (hop.attempts() > 0) line += fmt::format(", attempts: {}", hop.attempts());
      if (!hop.last_error().empty()) line += ", last error: " + hop.last_error();
      fmt::print("{}  | {}\n", indent, ToPrintable(line, 200));
      for (const v1::Attempt& attempt : hop.timed_attempts()) {
        fmt::print("{}  |   attempt {}: {}{}\n", indent, attempt.number(), attempt.state(),
                   attempt.has_took() ? ", " + FormatDurationCell(attempt.took()) : "");
      }
    }
  }
}

void PrintSearchResponse(const v1::SearchResponse& page) {
  if (page.entries().empty()) return fmt::print("nothing matches\n");
  Table table({"STORED", "SERVICE", "IN", "TYPE", "KEY", "ID", "STATE"});
  for (const v1::Entry& entry : page.entries()) {
    table.AddRow({FormatTimeCell(entry.stored_at()), entry.service(), entry.direction(),
                  entry.type(), entry.key(), entry.id(), entry.state()});
  }
  table.Print();
  PrintCausationTree(page);
  PrintNextPageHint(page.next_page_token());
}

}  // namespace

void AddSearchCommand(Command& root) {
  Command command =
      root.AddSubcommand("search", "Trace a key, a correlation id or an event across services");
  const auto filter = FilterOptions::AddAllExcept(command, {"handler", "reason"});
  const auto& related =
      command.AddFlag("--related", "Include all events with the correlation id of the first match");
  const auto& oldest_first =
      command.AddFlag("--oldest-first", "Sort oldest first (default: newest first)");
  const PageOptions page(command);
  const auto& json = AddJsonFlag(command);
  command.SetFooter("Example: sidepost search --key order-7 -c orders.yaml -c payments.yaml");
  command.SetMultiTopologyAction([&, filter, page](const auto& topologies) -> Status {
    SP_TRY(operations::ValidateDistinctServices(topologies));
    v1::SearchRequest request;
    SP_TRY(filter.ApplyTo(*request.mutable_filter()));
    SP_TRY(page.ApplyTo(request));
    request.set_related(related);
    request.set_oldest_first(oldest_first);
    std::vector<operations::Session> sessions(topologies.begin(), topologies.end());
    PrintResponse(SP_TRY(reports::SearchEntries(sessions, request)), json, PrintSearchResponse);
    return {};
  });
}

}  // namespace sidepost::cli
