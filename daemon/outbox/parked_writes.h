#pragma once

// The relay's writes to outbox_parked.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace sidepost::postgres {
class Batch;
}  // namespace sidepost::postgres

namespace sidepost::outbox {

// The primary key of outbox_parked.
struct ParkedKey {
  std::string_view topic;
  std::int64_t position = 0;
};

// Parks an entry that failed, and holds its key for `retry_delay`.
struct RetryHold {
  ParkedKey key;
  int failed_attempts = 0;
  Duration retry_delay{};
  std::string error;
};

struct ParkedWrites {
  std::vector<RetryHold> holds;
  std::vector<ParkedKey> inserts;
  std::vector<ParkedKey> deletes;

  [[nodiscard]] bool empty() const { return holds.empty() && inserts.empty() && deletes.empty(); }
};

// Appends the statements that apply `writes` to `batch`.
void AddParkedWrites(const ParkedWrites& writes, postgres::Batch& batch);

}  // namespace sidepost::outbox
