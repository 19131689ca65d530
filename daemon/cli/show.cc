#include <algorithm>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "cli/request_options.h"
#include "message/fields.h"
#include "reports/show.h"

namespace sidepost::cli {
namespace {

void PrintField(std::string_view name, std::string_view value) {
  if (!value.empty()) fmt::print("  {:<16} {}\n", name, ToPrintable(value));
}

// Prints each line of `text` indented, so that user data cannot be mistaken for a field.
void PrintIndentedLines(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    fmt::print("    {}\n", ToPrintable(line));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
}

// Labels each field with its name, with spaces for underscores.
void PrintTextFields(const v1::Entry& entry) {
  for (const message::TextField& field : message::kTextFields) {
    if (!field.is_in_api) continue;
    std::string name(field.name);
    const std::string value = v1::Entry::GetReflection()->GetString(
        entry, v1::Entry::descriptor()->FindFieldByName(name));
    std::ranges::replace(name, '_', ' ');
    PrintField(name, value);
  }
}

void PrintHandling(const v1::Handling& handling) {
  std::string line = fmt::format("{}, attempts: {}", handling.state(), handling.attempts());
  if (handling.has_finished_at()) line += ", at " + FormatTimeCell(handling.finished_at());
  if (handling.has_due_at()) line += ", due " + FormatTimeCell(handling.due_at());
  if (handling.has_dead_letter()) {
    line += fmt::format(", {} (dead letter {})", handling.reason(), handling.dead_letter());
  }
  PrintField(handling.handler().empty() ? "relay" : "handler " + handling.handler(), line);
  PrintIndentedLines(handling.last_error());
}

void PrintEntry(const v1::Entry& entry) {
  fmt::print("{} {}: {}\n", entry.service(), entry.direction(), entry.state());
  PrintField("id", entry.id());
  PrintField("type", entry.type());
  PrintField("version", std::to_string(entry.version()));
  PrintField("topic", entry.topic());
  if (entry.has_offset()) {
    PrintField("partition", std::to_string(entry.partition()));
    PrintField("offset", std::to_string(entry.offset()));
  }
  PrintField("key", entry.key());
  PrintField("occurred at", FormatTimeCell(entry.occurred_at()));
  PrintField("stored at", FormatTimeCell(entry.stored_at()));
  PrintField("committed at", FormatTimeCell(entry.committed_at()));
  PrintTextFields(entry);
  for (const v1::HeaderText& header : entry.headers()) {
    PrintField("header", header.name() + (header.has_value() ? ": " + header.value() : " (null)"));
  }
  for (const v1::Handling& handling : entry.handlings()) PrintHandling(handling);
  const bool is_null = !entry.has_payload() && !entry.has_payload_bytes();
  PrintField("payload", is_null ? "null" : fmt::format("{} bytes", entry.payload_size()));
  PrintIndentedLines(entry.has_payload() ? entry.payload() : ToPrintable(entry.payload_bytes()));
}

void PrintShowResponse(const v1::ShowResponse& response) {
  for (const v1::Entry& entry : response.entries()) {
    if (&entry != &response.entries(0)) fmt::print("\n");
    PrintEntry(entry);
  }
}

}  // namespace

void AddShowCommand(Command& root) {
  Command command =
      root.AddSubcommand("show", "Show one event in full: payload, headers, attempts and errors");
  const auto& id = command.AddOption("id,--id", "The event id; a UUID with or without dashes");
  const auto& dead_letter =
      command.AddIntegerOption("--dead-letter", "A dead letter's number, instead of an event id");
  const auto& json = AddJsonFlag(command);
  command.SetTopologyAction([&](const config::Topology& topology) -> Status {
    v1::ShowRequest request;
    request.set_id(id.value_or(""));
    request.set_dead_letter(dead_letter.value_or(0));
    operations::Session session(topology);
    PrintResponse(SP_TRY(reports::ShowEntries(session, request)), json, PrintShowResponse);
    return {};
  });
}

}  // namespace sidepost::cli
