// Common configuration errors. Each is reported in one message and loses no event.

#include <fmt/format.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "support/proxy.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE("a startup error is reported in one line, and no stored event is lost") {
  using Catch::Matchers::ContainsSubstring;
  Database db;
  const Service valid_service(db, R"(
publish: {Placed: ${TOPIC}}
handlers: {ship: {topics: [${TOPIC}]}}
)");
  valid_service.RunMigrate();
  db.Exec("SELECT sidepost.publish('Placed', 'stored before')");
  Service invalid_service = valid_service;
  const auto run_expecting_error = [&] {
    const ProcessResult result = invalid_service.RunCommand({"run"});
    CAPTURE(result.stderr_text);
    CHECK(result.exit_code > 0);
    CHECK(result.exit_code < 128);
    CHECK(std::ranges::count(result.stderr_text, '\n') == 1);
    return result.stderr_text;
  };

  SECTION("a mistyped key") {
    invalid_service.extra_yaml = "handlers: {ship: {topics: [${TOPIC}], ack_timout: 5s}}";
    CHECK_THAT(run_expecting_error(),
               ContainsSubstring("topology.yaml:5: handlers.ship.ack_timout") &&
                   ContainsSubstring("did you mean ack_timeout"));
  }
  SECTION("a missing variable") {
    invalid_service.database_url = "${SIDEPOST_TEST_UNSET}";
    CHECK_THAT(run_expecting_error(), ContainsSubstring("topology.yaml:2: postgres.url") &&
                                          ContainsSubstring("SIDEPOST_TEST_UNSET"));
  }
  SECTION("a wrong password") {
    auto url = DatabaseUrl::Parse(db.url());
    url.password = "hunter2";
    invalid_service.database_url = url.ToString();
    CHECK_THAT(run_expecting_error(), ContainsSubstring("password authentication failed") &&
                                          !ContainsSubstring("hunter2"));
  }
  SECTION("a gRPC port in use") {
    const Listener occupied_port;
    invalid_service.listen =
        fmt::format("grpc: '127.0.0.1:{}', http: '127.0.0.1:0'", occupied_port.port());
    CHECK_THAT(run_expecting_error(),
               ContainsSubstring(fmt::format("127.0.0.1:{}", occupied_port.port())) &&
                   ContainsSubstring("in use"));
  }
  SECTION("an HTTP port in use") {
    const Listener occupied_port;
    invalid_service.listen =
        fmt::format("grpc: '127.0.0.1:0', http: '127.0.0.1:{}'", occupied_port.port());
    CHECK_THAT(run_expecting_error(),
               ContainsSubstring(fmt::format("127.0.0.1:{}", occupied_port.port())) &&
                   ContainsSubstring("in use"));
  }
  SECTION("an unknown handler") {
    Sidecar sidecar(valid_service);
    const StreamStatus status = Subscriber(sidecar.grpc(), "shop").WaitForEnd();
    CHECK(status.code == "NOT_FOUND");
    CHECK_THAT(status.message, ContainsSubstring("shop") && ContainsSubstring("ship"));
    CHECK(sidecar.Stop() == 0);
  }

  const Sidecar sidecar(valid_service);
  CHECK(Subscriber(sidecar.grpc(), "ship").ReceiveDelivery().payload == "stored before");
}

}  // namespace
}  // namespace sidepost::test
