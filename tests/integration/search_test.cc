// The commands that look up messages: search, show and dead-letters.

#include <fmt/format.h>
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdint>
#include <set>
#include <string>
#include <vector>
#include "support/kafka_client.h"
#include "support/operator_fixture.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE("search follows an event's causation chain across two services") {
  Database orders_db;
  Database payments_db;
  Service orders(orders_db, "publish: {Placed: ${TOPIC}}");
  Service payments(payments_db,
                   "publish: {Paid: ${TOPIC}.paid}\n"
                   "handlers: {charge: {topics: [${TOPIC}], retry: {fast_delay: 10ms}}}");
  orders.name = "orders";
  payments.name = "payments";
  payments.topic = orders.topic;
  const Sidecar orders_sidecar(orders);
  const Sidecar payments_sidecar(payments);
  std::string id =
      orders_db.QueryText("SELECT sidepost.publish('Placed', 'secret', key => 'order-7')");
  Subscriber stream(payments_sidecar.grpc(), "charge");
  stream.Nack(stream.ReceiveDelivery(), "timeout");
  payments_db.Exec("SELECT sidepost.ack($1), sidepost.publish('Paid', '{}', key => 'payment-1')",
                   {stream.ReceiveDelivery().token});

  const TempDirectory directory;
  std::erase(id, '-');
  const Arguments search_arguments{"search",
                                   "--id",
                                   id,
                                   "--related",
                                   "--oldest-first",
                                   "-c",
                                   directory.WriteFile("payments.yaml", payments.ToYaml())};
  const auto journey = RunJsonCommand<v1::SearchResponse>(orders, search_arguments);
  std::vector<std::string> hops;
  for (const v1::JourneyNode& node : journey.tree()) {
    for (const v1::Hop& hop : node.hops()) {
      CHECK(hop.has_took());
      hops.push_back(fmt::format("{} {} {} {} {}", node.depth(), node.type(), hop.service(),
                                 hop.stage(), hop.attempts()));
    }
  }
  CHECK(hops == std::vector<std::string>{"0 Placed orders publish 0", "0 Placed payments kafka 0",
                                         "0 Placed payments handle 2",
                                         "1 Paid payments publish 0"});
  CHECK(journey.entries_size() == 3);
  const std::string output = orders.RunCommand(search_arguments).stdout_text;
  CHECK(output.contains("    * Paid"));
  CHECK(output.contains("attempts: 2, last error: timeout"));
  CHECK(output.contains("attempt 1: failed, "));
  CHECK(output.contains("attempt 2: finished, "));
  CHECK_FALSE((output + journey.DebugString()).contains("secret"));

  orders.database_url = payments.database_url;
  CHECK(orders.RunCommand(search_arguments)
            .stderr_text.contains("give each service its own variable"));
}

TEST_CASE("a journey reports the timing of a dead letter's last ten attempts") {
  OperatorFixture app("retry: {max_attempts: 12, fast_retries: 12, fast_delay: 10ms}");
  app.PublishEvent("order-7", "x");
  Subscriber stream(app.sidecar.grpc(), "h");
  for (int i = 0; i < 12; ++i) stream.Nack(stream.ReceiveDelivery(), "timeout");
  WaitUntil("the message is dead-lettered", [&] { return app.ListDeadLetters().size() == 1; });

  const auto journey =
      RunJsonCommand<v1::SearchResponse>(app.service, {"search", "--key", "order-7"});
  const auto& attempts = journey.tree(0).hops(2).timed_attempts();
  REQUIRE(attempts.size() == 10);
  for (std::uint32_t number = 3; const v1::Attempt& attempt : attempts) {
    CHECK(attempt.state() == "failed");
    CHECK(attempt.has_took() == (number > 3));
    CHECK(attempt.number() == number++);
  }
}

TEST_CASE("search and the dead-letter list page through every row once, and filter") {
  OperatorFixture app;
  const BackgroundHandler rejecting_handler(
      app.sidecar.grpc(), "h", [](auto& stream, const auto& delivery) { stream.Reject(delivery); });
  app.db.Exec(
      "SELECT sidepost.publish('Placed', n::text, key => 'k', correlation_id => 'c', "
      "causation_id => 'x') FROM generate_series(1, 12) n");
  app.PublishEvent("other", "0");
  app.WaitForRowCount(RowSet::kDeadLetters, 13);
  // Simulates retention. Search then reads the copies in the dead letters.
  private_tables::DeleteInboxRows(app.db, {"1", "2", "3"});

  for (const Arguments& query : {Arguments{"search", "--key", "k"},
                                 Arguments{"search", "--correlation-id", "c", "--oldest-first"}}) {
    std::multiset<std::string> rows;
    std::string page_token;
    do {
      Arguments arguments = query;
      arguments.insert(arguments.end(), {"--limit", "5", "--page", page_token});
      const auto page = RunJsonCommand<v1::SearchResponse>(app.service, arguments);
      for (const v1::Entry& entry : page.entries()) rows.insert(entry.direction() + entry.id());
      page_token = page.next_page_token();
    } while (!page_token.empty());
    CHECK(rows.size() == 24);
    CHECK(std::ranges::adjacent_find(rows) == rows.end());
  }
  const auto count_entries = [&](const std::string& option, const std::string& value) {
    return RunJsonCommand<v1::SearchResponse>(app.service,
                                              {"search", "--key", "other", option, value})
        .entries_size();
  };
  CHECK(count_entries("--from", "1h") == 2);
  CHECK(count_entries("--to", "1h") == 0);
  CHECK(count_entries("--type", "Paid") == 0);
  CHECK(count_entries("--direction", "Inbox") == 1);

  const auto list_dead_letters = [&](Arguments arguments) {
    arguments.insert(arguments.begin(), {"dead-letters", "list"});
    return RunJsonCommand<v1::ListDeadLettersResponse>(app.service, arguments);
  };
  const auto first = list_dead_letters({"--key", "k", "--limit", "10"});
  const auto second = list_dead_letters({"--key", "k", "--page", first.next_page_token()});
  CHECK(first.dead_letters_size() == 10);
  CHECK(second.dead_letters_size() == 2);
  CHECK(second.next_page_token().empty());
  CHECK(list_dead_letters({"--reason", "rejected", "--from", "1h"}).dead_letters_size() == 13);
  CHECK(list_dead_letters({"--direction", "outbox"}).dead_letters().empty());
  const auto dead_letter_copy = RunJsonCommand<v1::ShowResponse>(
      app.service, {"show", "--dead-letter", std::to_string(second.dead_letters(1).dead_letter())});
  CHECK(dead_letter_copy.entries(0).payload() == "1");
  CHECK(dead_letter_copy.entries(0).handlings(0).reason() == "REJECTED");
}

TEST_CASE("show returns any bytes unchanged in JSON, and escapes them in text output") {
  OperatorFixture app;
  KafkaClient kafka;
  app.PublishEvent("creates-topic", "0");
  app.WaitForRowCount(RowSet::kInbox, 1);
  const std::string bytes("\x1b[2J\0\xff", 6);
  Record record = BuildEventRecord(app.service.topic, "Placed", bytes, bytes, "order \xff");
  record.headers.push_back({.name = "empty", .value = ""});
  record.headers.push_back({.name = "null", .value = std::nullopt});
  kafka.ProduceRecords({record});
  app.WaitForRowCount(RowSet::kInbox, 2);

  const v1::Entry entry =
      RunJsonCommand<v1::ShowResponse>(app.service, {"show", R"(order \xff)"}).entries(0);
  CHECK(entry.payload_bytes() == bytes);
  CHECK(entry.key() == "hex:1b5b324a00ff");
  CHECK(entry.headers(2).has_value());
  CHECK_FALSE(entry.headers(3).has_value());
  CHECK(entry.handlings(0).state() == "waiting");
  for (const Arguments& command :
       {Arguments{"show", R"(order \xff)"}, {"search", "--key", entry.key()}}) {
    const std::string output = app.service.RunCommand(command).stdout_text;
    CHECK(output.contains(entry.key()));
    CHECK_FALSE(output.contains('\x1b'));
  }
  // A text key that resembles an escaped byte string is matched as text.
  for (const char* key : {R"(\xdeadbeef)", "hex:41"}) {
    app.PublishEvent(key, "0");
    CHECK_FALSE(RunJsonCommand<v1::SearchResponse>(app.service, {"search", "--key", key})
                    .entries()
                    .empty());
  }
}

}  // namespace
}  // namespace sidepost::test
