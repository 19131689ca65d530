#include "check/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "check/connectivity.h"
#include "check/consistency.h"
#include "config/load.h"

namespace sidepost::check {
namespace {

// Continues after an invalid file, so that one run reports the errors of all files.
Result<std::vector<config::Topology>> LoadTopologies(std::span<const std::string> paths) {
  std::vector<config::Topology> services;
  std::vector<std::string> errors;
  for (const std::string& path : paths) {
    auto topology = config::Load(path);
    topology ? services.push_back(*std::move(topology))
             : errors.push_back(topology.error().message);
  }
  if (errors.empty()) return services;
  return MakeError(ErrorKind::kInvalid, "{}", fmt::join(errors, "\n"));
}

Report BuildInvalidFileReport(const Error& load_error) {
  Report report{.services = {}, .findings = {}, .status = std::unexpected(load_error)};
  for (const auto line : std::views::split(load_error.message, '\n')) {
    report.findings.push_back(
        {Finding::Level::kError, "", "invalid_file", {line.begin(), line.end()}});
  }
  return report;
}

Status EvaluateFindings(const std::vector<Finding>& findings, bool strict) {
  const auto error = std::ranges::find(findings, Finding::Level::kError, &Finding::level);
  if (error != findings.end()) {
    return MakeError(error->error_kind, "check failed: {}", ToPrintable(error->message));
  }
  if (strict && std::ranges::count(findings, Finding::Level::kWarning, &Finding::level) > 0) {
    return MakeError(ErrorKind::kConflict, "check failed: --strict treats warnings as errors");
  }
  return {};
}

}  // namespace

Report CheckTopologyFiles(std::span<const std::string> paths, const Options& options) {
  auto services = LoadTopologies(paths);
  if (!services) return BuildInvalidFileReport(services.error());
  std::vector<Finding> findings;
  if (services->size() > 1) findings = CompareServices(*services);
  for (const config::Topology& service : *services) {
    std::ranges::move(FindMistypedTopics(service), std::back_inserter(findings));
    if (options.connect) {
      std::ranges::move(CheckConnectivity(service), std::back_inserter(findings));
    }
  }
  Status status = EvaluateFindings(findings, options.strict);
  return {.services = *std::move(services),
          .findings = std::move(findings),
          .status = std::move(status)};
}

}  // namespace sidepost::check
