// Checks a sequence of received events for loss, duplication and reordering.
#pragma once

#include <compare>
#include <string>
#include <vector>

namespace sidepost::test {

// Within a key, `number` increases in commit order.
struct NumberedEvent {
  std::string key;
  int number = 0;

  std::strong_ordering operator<=>(const NumberedEvent&) const = default;
};

using NumberedEvents = std::vector<NumberedEvent>;
using Violations = std::vector<std::string>;

// Compare a result with this, so that a failed CHECK prints the violations.
inline const Violations kNoViolations;

// With kAllowed, only the first copy of each event is checked.
enum class Duplicates { kAllowed, kForbidden };

// Describes the events that are lost, unexpected, duplicated or out of order within their key.
// `received` is in arrival order. Returns at most 10 violations.
Violations FindViolations(const NumberedEvents& published, const NumberedEvents& received,
                          Duplicates duplicates);

}  // namespace sidepost::test
