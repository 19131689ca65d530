#include "api/probes.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/time.h"
#include "telemetry/json.h"
#include "telemetry/metrics.h"

namespace sidepost::api {
namespace {

using telemetry::Health;
using telemetry::HealthStatus;
using telemetry::ToJsonString;

// Returns a JSON object with one member for each entry of `map`.
template <typename Map, typename ToJson>
std::string FormatJsonObject(const Map& map, ToJson to_json) {
  std::string members;
  for (const auto& [name, value] : map) {
    members += fmt::format("{}{}:{}", members.empty() ? "" : ",", ToJsonString(GetName(name)),
                           to_json(value));
  }
  return '{' + members + '}';
}

std::string FormatComponentJson(const Health::ComponentState& component) {
  return fmt::format(R"({{"status":"{}","cause":{},"since":"{}"}})", GetName(component.status),
                     component.cause.empty() ? "null" : ToJsonString(component.cause),
                     FormatTimestamp(component.since));
}

std::string FormatWorkerJson(const Health::WorkerState& worker) {
  return fmt::format(R"({{"heartbeat_age_seconds":{:.3f},"stuck":{}}})",
                     ToSeconds(worker.heartbeat_age), worker.is_stuck);
}

std::string FormatLastErrorJson(const std::optional<Health::LastError>& error) {
  if (!error) return "null";
  return fmt::format(R"({{"component":{},"cause":{},"at":"{}"}})",
                     ToJsonString(GetName(error->component)), ToJsonString(error->cause),
                     FormatTimestamp(error->at));
}

class ProbeHandler {
 public:
  ProbeHandler(std::string_view service, std::string_view version, const Health& health)
      : service_(service), version_(version), health_(&health) {
    telemetry::GaugeFamily("sidepost_build_info", "Always 1.", {"version"})
        .GetSeries({version})
        .Set(1);
  }

  http::Response operator()(const http::Request& request) const {
    if (request.method != "GET") {
      return {.status = 405, .body = "only GET is served\n", .headers = {{"Allow", "GET, HEAD"}}};
    }
    const Health::Report report = health_->GetReport();
    if (request.path == "/livez") {
      return BuildProbeResponse(report.is_live, "a worker is stuck; see /health\n");
    }
    if (request.path == "/readyz")
      return BuildProbeResponse(report.is_ready, "not ready; see /health\n");
    if (request.path == "/health") return BuildHealthResponse(report);
    if (request.path == "/metrics") return BuildMetricsResponse(report);
    return {.status = 404, .body = "not found; try /livez, /readyz, /health or /metrics\n"};
  }

 private:
  static http::Response BuildProbeResponse(bool is_ok, const char* failure_body) {
    return {.status = is_ok ? 200U : 503U, .body = is_ok ? "ok\n" : failure_body};
  }

  [[nodiscard]] http::Response BuildHealthResponse(const Health::Report& report) const {
    return {.status = report.status == HealthStatus::kUnhealthy ? 503U : 200U,
            .content_type = "application/json",
            .body = fmt::format(
                R"({{"status":"{}","service":{},"version":{},"topology":{{"ready":{}}},)"
                R"("transport":{{"postgres":{},"kafka":{}}},"workers":{},"components":{},)"
                R"("last_error":{}}})"
                "\n",
                GetName(report.status), ToJsonString(service_), ToJsonString(version_),
                report.is_ready, report.IsAvailable(telemetry::Dependency::kPostgres),
                report.IsAvailable(telemetry::Dependency::kKafka),
                FormatJsonObject(report.workers, FormatWorkerJson),
                FormatJsonObject(report.components, FormatComponentJson),
                FormatLastErrorJson(report.last_error))};
  }

  [[nodiscard]] http::Response BuildMetricsResponse(const Health::Report& report) const {
    status_gauge_.Set(std::to_underlying(report.status));
    return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
            .body = telemetry::RenderMetrics(service_)};
  }

  std::string service_;
  std::string version_;
  const Health* health_;
  telemetry::Gauge status_gauge_ =
      telemetry::GaugeFamily("sidepost_health", "0 is healthy, 1 degraded and 2 unhealthy.")
          .GetSeries();
};

}  // namespace

Result<http::Server> ServeProbes(const config::Topology& topology, const Health& health,
                                 std::string_view version) {
  const config::Address& address = topology.listen.http;
  auto server = http::Server::Start({.host = address.host, .port = address.port},
                                    ProbeHandler(topology.service, version, health));
  if (!server) return MakeError(server.error().kind, "listen.http: {}", server.error().message);
  return server;
}

}  // namespace sidepost::api
