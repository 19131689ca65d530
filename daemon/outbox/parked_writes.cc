#include "outbox/parked_writes.h"

#include <utility>

#include "outbox/parked_writes.sql.h"
#include "postgres/batch.h"
#include "postgres/statement.h"

namespace sidepost::outbox {
namespace {

void AddParkedKeyStatement(std::string_view statement, const std::vector<ParkedKey>& keys,
                           postgres::Batch& batch) {
  if (keys.empty()) return;
  postgres::Array<std::string_view> topics;
  postgres::Array<std::int64_t> positions;
  for (const ParkedKey& key : keys) {
    topics.Add(key.topic);
    positions.Add(key.position);
  }
  batch.Add(statement, std::move(topics), std::move(positions));
}

}  // namespace

void AddParkedWrites(const ParkedWrites& writes, postgres::Batch& batch) {
  for (const RetryHold& hold : writes.holds) {
    batch.Add(sql::kUpsertRetryHold, hold.key.topic, hold.key.position, hold.failed_attempts,
              hold.retry_delay, hold.error);
  }
  AddParkedKeyStatement(sql::kInsertParkedEntries, writes.inserts, batch);
  AddParkedKeyStatement(sql::kDeleteParkedEntries, writes.deletes, batch);
}

}  // namespace sidepost::outbox
