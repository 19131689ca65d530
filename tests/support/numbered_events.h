// Numbered events for the relay's tests: the payload of each begins with its number.
#pragma once

#include <fmt/core.h>

#include <set>
#include <string>
#include <vector>

#include "support/database.h"
#include "support/order_checker.h"
#include "support/private_tables.h"
#include "support/record.h"
#include "support/wait.h"

namespace sidepost::test {

// Commits events `first` to `last` in one transaction, spread over `key_count` keys.
inline void PublishNumberedEvents(Session& session, const std::string& topic, int first, int last,
                                  int key_count = 1) {
  session.Exec(
      fmt::format("INSERT INTO sidepost.outbox (type, payload, key, topic) "
                  "SELECT 'Counted', n, 'key-' || n % {}, $1 FROM generate_series({}, {}) n",
                  key_count, first, last),
      {topic});
}

// Checks `records` against what PublishNumberedEvents(first, last, key_count) commits.
// `dead_lettered` lists the numbers that must be absent. Duplicate records are allowed.
inline Violations FindRecordViolations(const std::vector<Record>& records, int first, int last,
                                       int key_count = 1, const std::set<int>& dead_lettered = {}) {
  NumberedEvents published;
  for (int number = first; number <= last; ++number) {
    if (dead_lettered.contains(number)) continue;
    published.push_back({fmt::format("key-{}", number % key_count), number});
  }
  NumberedEvents received;
  for (const Record& record : records) {
    received.push_back({record.key.value_or("NULL"), std::stoi(record.payload.value_or(""))});
  }
  return FindViolations(published, received, Duplicates::kAllowed);
}

// Returns once the stored cursor has passed the whole log, and nothing is parked.
inline void WaitUntilRelayed(Session& session) {
  WaitUntil("the outbox is relayed", [&] { return private_tables::IsOutboxRelayed(session); });
}

}  // namespace sidepost::test
