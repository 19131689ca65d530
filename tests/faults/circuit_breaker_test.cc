// Backpressure on a failing handler, and failover from a replica that cannot deliver.

#include <fmt/core.h>

#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <cstddef>
#include <functional>
#include <string>

#include "support/operator_fixture.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

constexpr const char* kOpenBreakerText = "the circuit breaker of handler h is open";

// Nacks while `is_failing`, and otherwise acks.
BackgroundHandler::Callback NackWhile(const std::atomic<bool>& is_failing) {
  return [&is_failing](Subscriber& stream, const Delivery& delivery) {
    is_failing ? stream.Nack(delivery, "dependency is down") : stream.Ack(delivery);
  };
}

// Publishes events until `condition` holds, and returns their number.
int PublishUntil(InboxFixture& app, const std::function<bool()>& condition) {
  int event_count = 0;
  WaitUntil("the condition of PublishUntil holds", [&] {
    app.PublishEvent(std::to_string(++event_count), "load");
    return condition();
  });
  return event_count;
}

TEST_CASE("a handler whose dependency is down is called once a second, then at full speed") {
  OperatorFixture app;
  app.PublishDistinctKeys(5000);
  app.WaitForRowCount(RowSet::kQueue, 5000);
  std::atomic<bool> is_failing = true;
  const BackgroundHandler handler(app.sidecar.grpc(), "h", NackWhile(is_failing));
  REQUIRE(RemainsTrueFor([&] { return handler.CountHandled() < 20 + 64 + 10; }, 6s));
  CHECK(app.sidecar.HttpGet("/health").body.contains(kOpenBreakerText));
  CHECK(app.sidecar.GetMetric("sidepost_circuit_breaker_open") == 1);
  WaitUntil("status names the breaker", [&] {
    return app.service.RunCommand({"status"}).stdout_text.contains(kOpenBreakerText);
  });

  const size_t failed_call_count = handler.CountHandled();
  is_failing = false;
  app.WaitForRowCount(RowSet::kFinished, 5000);
  const auto calls = handler.ListHandled();
  CHECK(calls.at(failed_call_count + 200).received_at -
            calls.at(failed_call_count + 1).received_at <
        2s);
  CHECK_FALSE(app.sidecar.HttpGet("/health").body.contains("degraded"));
}

TEST_CASE("a probe is the newest message, even behind more failing ones than the buffer holds") {
  InboxFixture app("retry: {fast_delay: 1h}");
  app.PublishDistinctKeys(10'000);
  app.WaitForRowCount(RowSet::kQueue, 10'000);
  app.PublishEvent("valid", "valid");
  app.WaitForRowCount(RowSet::kQueue, 10'001);
  const BackgroundHandler handler(app.sidecar.grpc(), "h", [](auto& stream, const auto& delivery) {
    delivery.payload == "valid" ? stream.Ack(delivery) : stream.Nack(delivery);
  });
  app.WaitForRowCount(RowSet::kFinished, 1);
  CHECK(handler.CountHandled() < 1000);
}

TEST_CASE("the shards of a hung application move with no dead letter, and return after a probe") {
  InboxFixture app("ack_timeout: 1s, retry: {max_attempts: 2, fast_delay: 10ms}");
  const Sidecar other_sidecar(app.service);
  const BackgroundHandler healthy_handler(other_sidecar.grpc(), "h");
  std::atomic<bool> is_hung = false;
  const BackgroundHandler hung_handler(app.sidecar.grpc(), "h",
                                       [&](Subscriber& stream, const Delivery& delivery) {
                                         if (!is_hung) stream.Ack(delivery);
                                       });
  // Each replica learns that the other is healthy from the next heartbeats.
  const Stopwatch stopwatch;
  int event_count = PublishUntil(app, [&] {
    return hung_handler.CountHandled() > 0 && healthy_handler.CountHandled() > 0 &&
           stopwatch.GetElapsedTime() > 3s;
  });
  app.WaitForRowCount(RowSet::kFinished, event_count);

  is_hung = true;
  app.PublishDistinctKeys(500);
  event_count += 500;
  CHECK(TryWaitUntil([&] { return app.CountRows(RowSet::kFinished) == event_count; }, 22s));
  REQUIRE(app.CountRows(RowSet::kDeadLetters) == 0);
  app.sidecar.WaitForHealthText("other replicas own its shards");

  const auto publish_until = [&](const std::function<bool()>& condition) {
    WaitUntil("the hung replica has probed", [&] {
      app.PublishEvent("probed", "load");
      ++event_count;
      return condition();
    });
  };
  const size_t call_count = hung_handler.CountHandled();
  publish_until([&] { return hung_handler.CountHandled() > call_count; });
  is_hung = false;
  publish_until([&] { return app.sidecar.GetMetric("sidepost_circuit_breaker_open") == 0; });
  app.WaitForRowCount(RowSet::kFinished, event_count);
  CHECK(app.CountRows(RowSet::kDeadLetters) == 0);
  app.sidecar.WaitForLog("accepting work again");
}

TEST_CASE("no shard moves while every replica's circuit breaker is open") {
  InboxFixture app;
  const Sidecar other_sidecar(app.service);
  std::atomic<bool> is_failing = false;
  const BackgroundHandler first(app.sidecar.grpc(), "h", NackWhile(is_failing));
  const BackgroundHandler second(other_sidecar.grpc(), "h", NackWhile(is_failing));
  PublishUntil(app, [&] { return first.CountHandled() > 0 && second.CountHandled() > 0; });
  is_failing = true;
  app.PublishDistinctKeys(500);
  app.sidecar.WaitForHealthText(kOpenBreakerText);
  other_sidecar.WaitForHealthText(kOpenBreakerText);
  const size_t call_count = first.CountHandled() + second.CountHandled();
  CHECK(RemainsTrueFor(
      [&] {
        return !app.sidecar.ReadLog().contains("yielding") &&
               !other_sidecar.ReadLog().contains("yielding");
      },
      8s));
  CHECK(first.CountHandled() + second.CountHandled() > call_count + 4);
}

TEST_CASE("a dispatch worker that fails every iteration releases its shards") {
  InboxFixture app;
  const DatabaseUrl role = app.db.CreateRole();
  app.db.Exec(fmt::format(
      "GRANT USAGE ON SCHEMA sidepost TO {0}; GRANT ALL ON ALL TABLES IN SCHEMA sidepost TO {0}; "
      "GRANT ALL ON ALL SEQUENCES IN SCHEMA sidepost TO {0}; "
      "GRANT ALL ON ALL FUNCTIONS IN SCHEMA sidepost TO {0}",
      role.user));
  Service restricted_service = app.service;
  restricted_service.database_url = role.ToString();
  restricted_service.postgres = "migrate: false";
  const Sidecar restricted_sidecar(restricted_service);
  const BackgroundHandler first(app.sidecar.grpc(), "h");
  const BackgroundHandler second(restricted_sidecar.grpc(), "h");
  const int event_count =
      PublishUntil(app, [&] { return first.CountHandled() > 0 && second.CountHandled() > 0; });

  private_tables::RevokeInsertOnFinished(app.db, role.user);
  app.PublishDistinctKeys(200);
  CHECK(TryWaitUntil([&] { return app.CountRows(RowSet::kFinished) == event_count + 200; }, 30s));
  CHECK(app.CountRows(RowSet::kDeadLetters) == 0);
}

}  // namespace
}  // namespace sidepost::test
