// Handlers that fail, crash or are slow, and messages that exceed the client's size limit.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <iterator>
#include <list>
#include <map>
#include <string>
#include <vector>
#include "support/inbox_fixture.h"
#include "support/kafka_client.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE("three replicas keep the retry delay and deliver exactly max_attempts times") {
  InboxFixture app("retry: {max_attempts: 3, fast_delay: 2s}, circuit_breaker: off");
  const Sidecar second(app.service);
  const Sidecar third(app.service);
  const auto nack_delivery = [](Subscriber& stream, const Delivery& delivery) {
    stream.Nack(delivery);
  };
  std::list<BackgroundHandler> handlers;
  handlers.emplace_back(app.sidecar.grpc(), "h", nack_delivery);
  app.PublishDistinctKeys(20);
  WaitUntil("the first attempts fail", [&] { return handlers.front().CountHandled() > 0; });
  handlers.emplace_back(second.grpc(), "h", nack_delivery);
  handlers.emplace_back(third.grpc(), "h", nack_delivery);
  app.WaitForRowCount(RowSet::kDeadLetters, 20);

  std::map<std::string, std::multimap<int, std::chrono::steady_clock::time_point>> attempts;
  for (const BackgroundHandler& handler : handlers) {
    CHECK(handler.CountHandled() > 0);
    for (const Delivery& delivery : handler.ListHandled())
      attempts[delivery.id].emplace(delivery.attempt, delivery.received_at);
  }
  REQUIRE(attempts.size() == 20);
  for (const auto& [id, receive_times] : attempts) {
    REQUIRE(receive_times.size() == 3);
    for (auto attempt = std::next(receive_times.begin()); attempt != receive_times.end();
         ++attempt) {
      CHECK(attempt->first == std::prev(attempt)->first + 1);
      CHECK(attempt->second - std::prev(attempt)->second >= 2s);
    }
  }
}

TEST_CASE("a 10 s handler that extends a 2 s deadline gets one delivery, with two replicas") {
  InboxFixture app("ack_timeout: 2s, retry: {fast_delay: 10ms}");
  Subscriber first(app.sidecar.grpc(), "h", {.max_in_flight = 100});
  app.PublishDistinctKeys(8);
  std::vector<Delivery> in_flight;
  while (in_flight.size() < 8) {
    in_flight.push_back(first.ReceiveDelivery());
    first.Extend(in_flight.back(), 5s);
  }
  const Sidecar other_sidecar(app.service);
  Subscriber second(other_sidecar.grpc(), "h");
  for (const Stopwatch stopwatch; stopwatch.GetElapsedTime() < 10s;) {
    for (const Delivery& delivery : in_flight) first.Extend(delivery, 2s);
    REQUIRE_FALSE(second.TryReceiveDelivery(250ms));
  }
  for (const Delivery& delivery : in_flight) first.Ack(delivery);
  app.WaitForRowCount(RowSet::kFinishedOnFirstAttempt, 8);
  CHECK_FALSE(first.TryReceiveDelivery(0ms));
}

TEST_CASE("a message that crashes the application is dead-lettered, and others in flight are not") {
  InboxFixture app("retry: {max_attempts: 1}");
  app.PublishDistinctKeys(51);
  app.WaitForRowCount(RowSet::kQueue, 51);
  WaitUntil("the queue is empty", [&] {
    // Nothing is acked if the unacked deliveries include the poison message, "25".
    Subscriber stream(app.sidecar.grpc(), "h", {.max_in_flight = 100});
    std::vector<Delivery> unacked;
    while (auto delivery = stream.TryReceiveDelivery(unacked.empty() ? 500ms : 20ms)) {
      unacked.push_back(*delivery);
    }
    if (std::ranges::any_of(unacked,
                            [](const Delivery& delivery) { return delivery.payload == "25"; })) {
      return false;
    }
    for (const Delivery& delivery : unacked) stream.Ack(delivery);
    stream.HalfClose();
    stream.WaitForEnd();
    return app.CountRows(RowSet::kQueue) == 0;
  });
  CHECK(private_tables::ListDeadLetters(app.db, {DeadLetterField::kKey}) == Rows{{"25"}});
  CHECK(app.CountRows(RowSet::kFinished) == 50);
}

TEST_CASE("a record too large for the client is one dead letter, and the stream stays open") {
  KafkaClient kafka(GetSharedBrokers(), {{"message.max.bytes", "10000000"}});
  Database db;
  const Service service(db, "handlers: {h: {topics: [${TOPIC}]}}");
  kafka.CreateTopic(service.topic, 1, {{"max.message.bytes", "10000000"}});
  std::vector<Record> records;
  for (int i = 0; i <= 20; ++i) {
    records.push_back(BuildEventRecord(service.topic, "Placed", std::to_string(i),
                                       std::string(i == 10 ? 5 << 20 : 900'000, 'x')));
  }
  kafka.ProduceRecords(records);
  const Sidecar sidecar(service);
  Subscriber stream(sidecar.grpc(), "h", {.max_in_flight = 100});
  for (const Delivery& delivery : stream.ReceiveAndAck(20)) CHECK(delivery.key != "10");
  private_tables::WaitForRowCount(db, RowSet::kQueue, 0);
  CHECK(private_tables::ListDeadLetters(db, {DeadLetterField::kReason, DeadLetterField::kKey}) ==
        Rows{{"TRANSPORT_NON_RETRIABLE", "10"}});
  CHECK_FALSE(stream.HasEnded());
}

}  // namespace
}  // namespace sidepost::test
