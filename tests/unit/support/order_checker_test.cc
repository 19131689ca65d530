#include "support/order_checker.h"

#include <catch2/catch_test_macros.hpp>

namespace sidepost::test {
namespace {

Violations CheckReceivedEvents(const NumberedEvents& received, Duplicates duplicates) {
  return FindViolations({{"a", 1}, {"a", 2}, {"b", 1}}, received, duplicates);
}

TEST_CASE("the order checker accepts any interleaving of keys") {
  CHECK(CheckReceivedEvents({{"a", 1}, {"a", 2}, {"b", 1}}, Duplicates::kForbidden) ==
        kNoViolations);
  CHECK(CheckReceivedEvents({{"b", 1}, {"a", 1}, {"a", 2}}, Duplicates::kForbidden) ==
        kNoViolations);
}

TEST_CASE("the order checker reports a lost, a reordered and an unexpected event") {
  CHECK(CheckReceivedEvents({{"a", 1}, {"b", 1}}, Duplicates::kAllowed) ==
        Violations{"lost: event 2 of key a"});
  CHECK(CheckReceivedEvents({{"a", 2}, {"a", 1}, {"b", 1}}, Duplicates::kAllowed) ==
        Violations{"reordered: event 1 of key a"});
  CHECK(CheckReceivedEvents({{"a", 1}, {"a", 2}, {"b", 1}, {"b", 2}}, Duplicates::kAllowed) ==
        Violations{"unexpected: event 2 of key b"});
}

TEST_CASE("the order checker reports a duplicate only if duplicates are forbidden") {
  const NumberedEvents received{{"a", 1}, {"a", 2}, {"a", 1}, {"b", 1}};
  CHECK(CheckReceivedEvents(received, Duplicates::kAllowed) == kNoViolations);
  CHECK(CheckReceivedEvents(received, Duplicates::kForbidden) ==
        Violations{"duplicated: event 1 of key a"});
}

}  // namespace
}  // namespace sidepost::test
