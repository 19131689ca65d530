#include "support/order_checker.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string_view>

namespace sidepost::test {

Violations FindViolations(const NumberedEvents& published, const NumberedEvents& received,
                          Duplicates duplicates) {
  constexpr size_t kMaxViolations = 10;
  Violations violations;
  const auto add_violation = [&](std::string_view kind, const NumberedEvent& event) {
    if (violations.size() == kMaxViolations) return;
    violations.push_back(fmt::format("{}: event {} of key {}", kind, event.number, event.key));
  };

  const std::set<NumberedEvent> expected(published.begin(), published.end());
  std::set<NumberedEvent> seen;
  std::map<std::string, int> highest_by_key;
  for (const NumberedEvent& event : received) {
    if (!expected.contains(event)) {
      add_violation("unexpected", event);
    } else if (!seen.insert(event).second) {
      if (duplicates == Duplicates::kForbidden) add_violation("duplicated", event);
    } else {
      int& highest = highest_by_key[event.key];
      if (event.number < highest) add_violation("reordered", event);
      highest = std::max(highest, event.number);
    }
  }
  for (const NumberedEvent& event : expected) {
    if (!seen.contains(event)) add_violation("lost", event);
  }
  return violations;
}

}  // namespace sidepost::test
