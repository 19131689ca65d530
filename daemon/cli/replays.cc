#include "cli/commands.h"
#include "cli/report.h"
#include "cli/request_options.h"
#include "reports/audit_log.h"

namespace sidepost::cli {
namespace {

void PrintAuditLog(const v1::ListReplaysResponse& page) {
  if (page.replays().empty()) return fmt::print("the audit log is empty\n");
  Table table({"ROW", "AT", "ACTION", "AFFECTED", "BY", "WHY", "REQUEST"});
  for (const v1::AuditRow& row : page.replays()) {
    table.AddRow({std::to_string(row.id()), FormatTimeCell(row.at()),
                  row.action() + (row.dry_run() ? " (dry run)" : ""),
                  std::to_string(row.affected()), row.by(), row.why(), row.request()});
  }
  table.Print();
  PrintNextPageHint(page.next_page_token());
}

}  // namespace

void AddReplaysCommand(Command& root) {
  Command command = root.AddSubcommand("replays", "Show the audit log of every operator action");
  const PageOptions page(command);
  const auto& json = AddJsonFlag(command);
  command.SetTopologyAction([&, page](const config::Topology& topology) -> Status {
    v1::ListReplaysRequest request;
    SP_TRY(page.ApplyTo(request));
    operations::Session session(topology);
    PrintResponse(SP_TRY(reports::ListAuditLog(session, request)), json, PrintAuditLog);
    return {};
  });
}

}  // namespace sidepost::cli
