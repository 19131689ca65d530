#include "support/counter_workload.h"

#include <fmt/format.h>

#include <memory>
#include <stdexcept>
#include <utility>

#include "support/private_tables.h"

namespace sidepost::test {
namespace {

// Runs a statement, reconnecting after each error, until it succeeds or kDefaultTimeout elapses.
Rows QueryWithRetry(std::optional<Session>& session, const std::string& url, const std::string& sql,
                    const Parameters& parameters = {}) {
  const Stopwatch stopwatch;
  while (true) {
    try {
      if (!session) session.emplace(url);
      return session->Query(sql, parameters);
    } catch (const std::runtime_error&) {
      session.reset();
      if (stopwatch.GetElapsedTime() > kDefaultTimeout) throw;
      std::this_thread::sleep_for(50ms);
    }
  }
}

std::string BuildIncrementStatement(int first_key, int last_key) {
  return fmt::format(R"(
      WITH counted AS (
        INSERT INTO counts SELECT 'key-' || i, 1 FROM generate_series({}, {}) i
        ON CONFLICT (key) DO UPDATE SET n = counts.n + 1 RETURNING key, n)
      SELECT sidepost.publish('Counted', n::text, key => key) FROM counted)",
                     first_key, last_key);
}

BackgroundHandler::Callback CreateEffectRecorder(const std::string& url) {
  return [url, session = std::make_shared<std::optional<Session>>()](Subscriber& stream,
                                                                     const Delivery& delivery) {
    QueryWithRetry(*session, url,
                   "INSERT INTO effects (key, n) SELECT $1, $2 WHERE sidepost.ack($3)",
                   {delivery.key, delivery.payload, delivery.token});
    stream.SendCommitted(delivery);
  };
}

}  // namespace

CounterWorkload::CounterWorkload(std::string url) : url_(std::move(url)) {
  Query(R"(CREATE TABLE IF NOT EXISTS counts (key text PRIMARY KEY, n int NOT NULL);
           CREATE TABLE IF NOT EXISTS effects (seq bigserial, key text, n int))");
}

Rows CounterWorkload::Query(const std::string& sql) { return QueryWithRetry(session_, url_, sql); }

void CounterWorkload::IncrementAllKeys() { Query(BuildIncrementStatement(1, kKeyCount)); }

std::jthread CounterWorkload::IncrementInBackground() const {
  return std::jthread([url = url_](const std::stop_token& stop) {
    std::optional<Session> session;
    for (int key = 1; !stop.stop_requested(); key = key % kKeyCount + 1) {
      QueryWithRetry(session, url, BuildIncrementStatement(key, key));
      std::this_thread::sleep_for(5ms);
    }
  });
}

int64_t CounterWorkload::CountPublished() {
  return std::stoll(Query("SELECT coalesce(sum(n), 0) FROM counts")[0][0]);
}

int64_t CounterWorkload::CountHandled() {
  return std::stoll(Query("SELECT count(*) FROM effects")[0][0]);
}

void CounterWorkload::WaitUntilHandled() {
  const int64_t published_count = CountPublished();
  if (!TryWaitUntil([&] { return CountHandled() >= published_count; })) {
    throw std::runtime_error(
        fmt::format("timed out with {} of {} events handled", CountHandled(), published_count));
  }
}

Millis CounterWorkload::MeasureRoundTrip() {
  const Stopwatch stopwatch;
  IncrementAllKeys();
  WaitUntilHandled();
  return stopwatch.GetElapsedTime();
}

Violations CounterWorkload::FindViolations() {
  std::ignore = TryWaitUntil([&] { return CountHandled() >= CountPublished(); });
  const auto query_events = [&](const std::string& sql) {
    NumberedEvents events;
    for (const auto& row : Query(sql)) events.push_back({row[0], std::stoi(row[1])});
    return events;
  };
  const auto published = query_events("SELECT key, generate_series(1, n) FROM counts");
  const auto handled = query_events("SELECT key, n FROM effects ORDER BY seq");
  Violations violations = test::FindViolations(published, handled, Duplicates::kForbidden);
  for (const auto& row :
       private_tables::ListDeadLetters(session_.value(), {DeadLetterField::kReason})) {
    violations.push_back("dead letter: " + row[0]);
  }
  return violations;
}

CounterHandler::CounterHandler(const Sidecar& sidecar, const CounterWorkload& workload)
    : BackgroundHandler(sidecar.grpc(), "count", CreateEffectRecorder(workload.url())) {}

}  // namespace sidepost::test
