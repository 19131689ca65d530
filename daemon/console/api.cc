#include "console/api.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "operation_table/operation_table.h"
#include "operations/json.h"
#include "operations/session.h"
#include "telemetry/json.h"

namespace sidepost::console {
namespace {

// Equal to the HTTP server's thread count, so that a request never waits for a connection.
constexpr std::size_t kMaxConnectionsPerService = 8;
constexpr Duration kConnectionAcquireTimeout = std::chrono::seconds(10);

template <typename Request, auto kFunction>
Result<std::string> RunJsonOperation(std::span<operations::Session> sessions,
                                     std::string_view request_json) {
  Request request;
  SP_TRY(operations::ParseJson(request_json.empty() ? "{}" : request_json, request));
  return operations::ToReportJson(
      SP_TRY(operation_table::RunOperation(kFunction, sessions, request)));
}

struct ApiRoute {
  std::string_view path;
  Result<std::string> (*run)(std::span<operations::Session>, std::string_view);
};

#define SIDEPOST_DEFINE_ROUTE(rpc_name, console_path, Request, Response, function) \
  ApiRoute{console_path, RunJsonOperation<v1::Request, function>},
constexpr std::array kApiRoutes{SIDEPOST_FOR_EACH_OPERATION(SIDEPOST_DEFINE_ROUTE)};
#undef SIDEPOST_DEFINE_ROUTE

std::string FormatServiceList(std::span<const config::Topology> services) {
  std::vector<std::string> names;
  for (const auto& topology : services) names.push_back(telemetry::ToJsonString(topology.service));
  return fmt::format("{{\"services\": [{}]}}\n", fmt::join(names, ", "));
}

}  // namespace

Api::Api(std::span<const config::Topology> services) : services_(services) {
  for (const config::Topology& topology : services) {
    pools_.emplace_back(operations::BuildSessionOptions(topology), kMaxConnectionsPerService,
                        kConnectionAcquireTimeout);
  }
}

Result<std::string> Api::Call(std::string_view path, std::string_view service_name,
                              std::string_view request_json) {
  if (path == "services") return FormatServiceList(services_);
  const auto route = std::ranges::find(kApiRoutes, path, &ApiRoute::path);
  if (path.empty() || route == kApiRoutes.end()) {
    return MakeError(ErrorKind::kNotFound, "there is no operation '{}'", ToPrintable(path, 100));
  }
  std::vector<operations::Session> sessions;
  for (std::size_t index = 0; index < services_.size(); ++index) {
    const config::Topology& topology = services_[index];
    if (!service_name.empty() && topology.service != service_name) continue;
    auto connection = pools_[index].Acquire();
    if (!connection) {
      return MakeError(connection.error().kind, "{} {}", path, connection.error().message);
    }
    sessions.emplace_back(topology, *std::move(connection));
    if (!service_name.empty()) break;
  }
  if (sessions.empty()) {
    return MakeError(ErrorKind::kNotFound, "this console has no service '{}'; add its file with -c",
                     ToPrintable(service_name, 100));
  }
  return route->run(sessions, request_json);
}

}  // namespace sidepost::console
