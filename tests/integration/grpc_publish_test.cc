// Sidecar.Publish: storing events without a database transaction of the caller.

#include <fmt/format.h>
#include <grpcpp/grpcpp.h>
#include <catch2/catch_test_macros.hpp>
#include <functional>
#include <string>
#include <vector>
#include "support/inbox_fixture.h"
#include "support/publish_client.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE("Publish stores its events in order, with their bytes, headers and cause") {
  InboxFixture app;
  Subscriber stream(app.sidecar.grpc(), "h");
  app.PublishEvent("cause", "cause");
  const Delivery cause = stream.ReceiveAndAck(1).at(0);

  const std::string bytes("\0\xff\\x", 4);
  v1::PublishRequest request;
  request.set_caused_by(cause.token);
  AddEvent(request, bytes).mutable_headers()->insert({"note", "a \"line\"\n"});
  AddEvent(request, "").set_version(3);
  AddEvent(request, "").set_tombstone(true);
  request.mutable_events(2)->clear_payload();
  v1::PublishResponse response;
  REQUIRE(CallPublish(app.sidecar, request, response).error_message().empty());

  const auto deliveries = stream.ReceiveAndAck(3);
  CHECK(deliveries[0].payload == bytes);
  CHECK(deliveries[0].GetHeader("note") == "a \"line\"\n");
  CHECK(deliveries[0].causation_id == cause.id);
  CHECK(deliveries[0].correlation_id == cause.correlation_id);
  CHECK(deliveries[1].payload == "");
  CHECK(deliveries[1].version == 3);
  CHECK_FALSE(deliveries[1].GetHeader("note"));
  CHECK_FALSE(deliveries[2].payload);
  CHECK(std::vector(response.ids().begin(), response.ids().end()) ==
        std::vector{deliveries[0].id, deliveries[1].id, deliveries[2].id});
}

TEST_CASE("Publish stores nothing if one event is invalid, and names the cause") {
  InboxFixture app;
  const auto publish_expecting_error =
      [&](const std::function<void(v1::PublishRequest&)>& invalidate_request) {
        v1::PublishRequest invalid_request;
        AddEvent(invalid_request, "valid").set_id("0190f8a2-0000-7000-8000-000000000001");
        invalidate_request(invalid_request);
        v1::PublishResponse response;
        const grpc::Status status = CallPublish(app.sidecar, invalid_request, response);
        return fmt::format("{} {}", int{status.error_code()}, status.error_message());
      };
  CHECK(publish_expecting_error([](auto& request) {
          AddEvent(request, "").set_type("Unrouted");
        }).starts_with(R"(3 events[1]: event type "Unrouted" has no route)"));
  CHECK(publish_expecting_error([](auto& request) {
          AddEvent(request, "").clear_payload();
        }).contains("tombstone"));
  CHECK(publish_expecting_error([](auto& request) {
          AddEvent(request, "").set_id("7");
        }).contains("uuid"));
  CHECK(publish_expecting_error([](auto& request) {
          AddEvent(request, "").set_id(request.events(0).id());
        }).starts_with("6 "));
  CHECK(publish_expecting_error([](auto& request) {
          request.set_caused_by("1.99.1");
        }).starts_with("5 caused_by"));
  CHECK(publish_expecting_error([](auto& request) {
          while (request.events_size() <= 1000) AddEvent(request, "");
        }).contains("limit of 1000"));
  CHECK(app.CountRows(RowSet::kOutbox) == 0);
}

TEST_CASE("a Publish error names the index of the first invalid event") {
  InboxFixture app;
  v1::PublishRequest valid_request;
  while (valid_request.events_size() < 101) AddEvent(valid_request, "valid");
  const auto get_publish_error = [&](const v1::PublishRequest& request) {
    v1::PublishResponse response;
    const grpc::Status status = CallPublish(app.sidecar, request, response);
    CHECK(status.error_code() == grpc::INVALID_ARGUMENT);
    return status.error_message();
  };

  for (const int index : {0, 1, 50, 51, 99, 100}) {
    CAPTURE(index);
    v1::PublishRequest request = valid_request;
    request.mutable_events(100)->set_id("not a uuid");
    request.mutable_events(index)->set_id("");
    request.mutable_events(index)->set_type("Unrouted");
    CHECK(get_publish_error(request).starts_with(
        fmt::format(R"(events[{}]: event type "Unrouted" has no route)", index)));
  }

  v1::PublishRequest nul_in_key = valid_request;
  nul_in_key.mutable_events(37)->set_key(std::string("a\0b", 3));
  CHECK(get_publish_error(nul_in_key).starts_with("events[37]: "));

  v1::PublishRequest invalid_time = valid_request;
  invalid_time.mutable_events(64)->mutable_deliver_at()->set_seconds(1'000'000'000'000);
  CHECK(get_publish_error(invalid_time).starts_with("events[64]: deliver_at must be between"));

  v1::PublishRequest invalid_token = valid_request;
  invalid_token.set_caused_by("order-7");
  CHECK(get_publish_error(invalid_token).starts_with("the value is not a delivery token"));

  CHECK(app.CountRows(RowSet::kOutbox) == 0);
  v1::PublishResponse response;
  REQUIRE(CallPublish(app.sidecar, valid_request, response).ok());
  CHECK(response.ids_size() == valid_request.events_size());
}

}  // namespace
}  // namespace sidepost::test
