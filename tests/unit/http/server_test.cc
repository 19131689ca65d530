#include "http/server.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <string>

#include "api/probes.h"
#include "support/http_client.h"

namespace sidepost::http {
namespace {

using Catch::Matchers::ContainsSubstring;

std::string BuildUrl(const Server& server, std::string_view path) {
  return fmt::format("http://127.0.0.1:{}{}", server.port(), path);
}

Response EchoRequest(const Request& request) {
  return {.body = fmt::format("{}|{}|{}|{}|{}", request.method, request.path,
                              request.GetQueryParameter("q"), request.GetHeader("x-twice"),
                              request.body)};
}

TEST_CASE("an HTTP handler gets the request decoded, with a body up to the limit") {
  const auto server =
      Server::Start({.host = "127.0.0.1", .max_body_bytes = 4}, EchoRequest).value();
  CHECK(test::HttpPost(BuildUrl(server, "/a%20b?q=1%262"), "four", {"X-Twice: 1", "x-twice: 2"})
            .body == "POST|/a b|1&2|1, 2|four");
  const auto rejected = test::HttpPost(BuildUrl(server, "/"), std::string(100'000, 'x'));
  CHECK(rejected.status == 413);
  CHECK_THAT(rejected.body, ContainsSubstring("limit of 4 bytes"));
}

TEST_CASE("an HTTP port in use produces one error that names the setting and the address") {
  const auto first = Server::Start({.host = "127.0.0.1"}, EchoRequest).value();
  config::Topology topology;
  topology.listen.http = {.host = "127.0.0.1", .port = first.port()};
  const telemetry::Health health;
  const auto second = api::ServeProbes(topology, health, "1");
  REQUIRE_FALSE(second.has_value());
  CHECK_THAT(second.error().message, ContainsSubstring(fmt::format(
                                         "listen.http: cannot listen on 127.0.0.1:{}: the port is "
                                         "already in use",
                                         first.port())));
}

TEST_CASE("an outage fails /health, but neither /readyz nor /livez") {
  config::Topology topology;
  topology.listen.http = {.host = "127.0.0.1"};
  telemetry::Health health;
  const auto server = api::ServeProbes(topology, health, "1.2.3").value();
  const auto get_status = [&](std::string_view path) {
    return test::HttpGet(BuildUrl(server, path)).status;
  };
  CHECK(get_status("/livez") == 200);
  CHECK(get_status("/readyz") == 503);
  health.SetReady(true);
  health.RecordHeartbeat(telemetry::WorkerId::kRelay);
  health.SetDegraded({telemetry::WorkerId::kRelay, telemetry::Dependency::kTopics},
                     "a topic is missing");
  CHECK(get_status("/health") == 200);

  health.SetUnhealthy({telemetry::WorkerId::kRelay, telemetry::Dependency::kKafka},
                      "no \"broker\"");
  CHECK(get_status("/livez") == 200);
  CHECK(get_status("/readyz") == 200);
  const auto response = test::HttpGet(BuildUrl(server, "/health"));
  CHECK(response.status == 503);
  simdjson::dom::parser parser;
  const simdjson::dom::element report = parser.parse(response.body);
  const auto get_json = [&](std::string_view pointer) {
    return simdjson::minify(report.at_pointer(pointer));
  };
  CHECK(get_json("/status") == R"("unhealthy")");
  CHECK(get_json("/version") == R"("1.2.3")");
  CHECK(get_json("/transport") == R"({"postgres":true,"kafka":false})");
  CHECK(get_json("/workers/relay/stuck") == "false");
  CHECK(get_json("/last_error/cause") == R"("no \"broker\"")");
  CHECK_THAT(test::HttpGet(BuildUrl(server, "/metrics")).body,
             ContainsSubstring("\nsidepost_health{service=\"\"} 2\n"));
  CHECK(get_status("/other") == 404);
  CHECK(test::HttpPost(BuildUrl(server, "/health"), "").status == 405);
}

}  // namespace
}  // namespace sidepost::http
