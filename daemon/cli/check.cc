#include <fmt/format.h>

#include <array>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "check/check.h"
#include "cli/commands.h"
#include "telemetry/json.h"
#include "telemetry/log.h"

namespace sidepost::cli {
namespace {

using check::Finding;
using telemetry::ToJsonString;

std::string_view GetLevelName(Finding::Level level) {
  constexpr std::array<std::string_view, 3> kNames{"ok", "warning", "error"};
  return kNames.at(std::to_underlying(level));
}

template <typename Items, typename ToJson>
std::string FormatJsonArray(const Items& items, ToJson to_json) {
  std::string elements;
  for (const auto& item : items) elements += (elements.empty() ? "" : ",") + to_json(item);
  return '[' + elements + ']';
}

std::string FormatServiceJson(const config::Topology& topology) {
  return fmt::format(R"({{"service":{},"publishes":{},"consumes":{},"handlers":{}}})",
                     ToJsonString(topology.service),
                     FormatJsonArray(topology.GetPublishedTopics(), ToJsonString),
                     FormatJsonArray(topology.GetConsumedTopics(), ToJsonString),
                     FormatJsonArray(std::views::keys(topology.handlers), ToJsonString));
}

std::string FormatFindingJson(const Finding& finding) {
  std::string json =
      fmt::format(R"({{"level":"{}","code":"{}","message":{})", GetLevelName(finding.level),
                  finding.code, ToJsonString(finding.message));
  if (!finding.service.empty()) json += R"(,"service":)" + ToJsonString(finding.service);
  if (!finding.topic.empty()) json += R"(,"topic":)" + ToJsonString(finding.topic);
  if (finding.first_start_record_count)
    json += fmt::format(R"(,"first_start_records":{})", *finding.first_start_record_count);
  return json + '}';
}

void PrintCheckText(const check::Report& report) {
  const auto format_topics = [](const std::vector<std::string>& topics) {
    return topics.empty() ? "nothing" : fmt::to_string(fmt::join(topics, ", "));
  };
  for (const config::Topology& service : report.services) {
    fmt::print("ok       {}: the file is valid; publishes to {}; consumes {}\n", service.service,
               format_topics(service.GetPublishedTopics()),
               format_topics(service.GetConsumedTopics()));
  }
  for (const Finding& finding : report.findings) {
    fmt::print("{:<8} {}: {}\n", GetLevelName(finding.level), finding.service,
               ToPrintable(finding.message));
  }
}

void PrintCheckJson(const check::Report& report) {
  fmt::print("{{\"ok\":{},\"services\":{},\"findings\":{}}}\n", report.status.has_value(),
             FormatJsonArray(report.services, FormatServiceJson),
             FormatJsonArray(report.findings, FormatFindingJson));
}

}  // namespace

void AddCheckCommand(Command& root) {
  Command command =
      root.AddSubcommand("check", "Validate topology files, and compare them with each other");
  const auto& paths = command.AddTopologyPathsOption();
  const auto& connect =
      command.AddFlag("--connect", "Also connect to Postgres and Kafka, and check the topics");
  const auto& strict = command.AddFlag("--strict", "Fail on warnings too");
  const auto& json = command.AddFlag("--json", "Report as JSON");
  command.SetFooter(
      "Read-only. Examples:\n"
      "  sidepost check -c orders.yaml --connect\n"
      "  sidepost check -c orders.yaml -c payments.yaml --strict");
  command.SetAction([&]() -> Status {
    // The findings report each connection failure once; librdkafka would log every attempt.
    telemetry::ConfigureLog({.level = telemetry::LogLevel::kError}, "");
    const check::Report report =
        check::CheckTopologyFiles(paths, {.connect = connect, .strict = strict});
    if (json) {
      PrintCheckJson(report);
    } else if (!report.services.empty()) {  // Otherwise `status` lists the validation errors.
      PrintCheckText(report);
    }
    return report.status;
  });
}

}  // namespace sidepost::cli
