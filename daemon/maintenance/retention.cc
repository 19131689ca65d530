#include "maintenance/retention.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "maintenance/retention.sql.h"
#include "postgres/batch.h"

namespace sidepost::maintenance {
namespace {

constexpr std::int32_t kRetentionBatchRows = 5000;
constexpr std::int64_t kRetentionBatchBytes = 32'000'000;

// Every sweep rescans the expired rows that cannot be deleted yet. To bound that cost, the interval
// between sweeps is at least this multiple of empty_batch_duration_, up to kMaxSweepInterval.
constexpr int kSweepIntervalFactor = 50;
constexpr Duration kMaxSweepInterval = std::chrono::minutes(10);

}  // namespace

Retention::Retention(const config::RetentionSettings& settings, const std::string& replica_id)
    : lease_("retention", replica_id) {
  const telemetry::CounterFamily deleted_rows("sidepost_retention_deleted_total",
                                              "Rows that retention removed.", {"table"});
  const auto add_table = [&](std::string_view name, std::optional<Duration> max_age,
                             std::string_view delete_sql, bool needs_queue_lock = false) {
    const telemetry::Counter counter = deleted_rows.GetSeries({name});
    if (!max_age) return;
    tables_.push_back({.delete_sql = delete_sql,
                       .max_age = *max_age,
                       .needs_queue_lock = needs_queue_lock,
                       .deleted_counter = counter});
    sweep_interval_ = std::clamp<Duration>(*max_age / 2, std::chrono::seconds(1), sweep_interval_);
  };
  // A replay holds the queue lock from selecting its inbox rows until it has queued them.
  add_table("inbox", settings.inbox, sql::kSweepInbox, /*needs_queue_lock=*/true);
  add_table("outbox", settings.outbox, sql::kSweepOutbox);
  add_table("dead_letters", settings.dead_letters, sql::kSweepDeadLetters);
  add_table("replays", settings.replays, sql::kSweepAuditLog);
  if (tables_.empty()) next_sweep_time_ = Instant::max();
}

Result<Instant> Retention::RunDueBatch(postgres::ConnectionPool& shared_pool,
                                       postgres::Connection& database) {
  if (Clock::now() < next_sweep_time_) return next_sweep_time_;
  if (!lease_.is_held() && !SP_TRY(lease_.AcquireIfVacant(shared_pool, database))) {
    // Retry within the lease's TTL, in case its holder crashes during the sweep.
    return next_sweep_time_ = Clock::now() + std::min(sweep_interval_, replica::Lease::kTtl);
  }
  SP_TRY(DeleteBatch(database));
  if (table_index_ < tables_.size()) return next_sweep_time_;

  table_index_ = 0;
  next_sweep_time_ =
      Clock::now() + std::clamp(std::exchange(empty_batch_duration_, {}) * kSweepIntervalFactor,
                                sweep_interval_, kMaxSweepInterval);
  SP_TRY(ReleaseLease(database));
  return next_sweep_time_;
}

Status Retention::DeleteBatch(postgres::Connection& database) {
  const Table& table = tables_[table_index_];
  const Instant start_time = Clock::now();
  postgres::Batch batch;
  if (table.needs_queue_lock) batch.Add(sql::kLockQueue);
  const postgres::StatementId deletion = batch.Add(table.delete_sql, cursor_, table.max_age,
                                                   kRetentionBatchRows, kRetentionBatchBytes);
  const postgres::BatchResults results = SP_TRY(lease_.RunFenced(database, std::move(batch)));
  const postgres::Row row = results[deletion].front();
  const std::int64_t deleted_count = row.GetInt("deleted_count");
  table.deleted_counter.Add(static_cast<std::uint64_t>(deleted_count));
  cursor_ = row.GetInt("next_cursor");
  if (row.IsNull("next_cursor")) {
    ++table_index_;
  } else if (deleted_count == 0) {
    empty_batch_duration_ += GetInterval(start_time, Clock::now());
  }
  return {};
}

Status Retention::ReleaseLease(postgres::Connection& database) {
  return lease_.is_held() ? lease_.Release(database) : Status();
}

}  // namespace sidepost::maintenance
