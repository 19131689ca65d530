#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "config/topology.h"
#include "postgres/connection.h"
#include "replica/lease.h"
#include "telemetry/metrics.h"

namespace sidepost::maintenance {

// Deletes settled rows that are older than their table's retention. A sweep scans each table in
// batches from its oldest row, under the lease `retention`, so one replica sweeps at a time. Used
// only by the housekeeping thread.
class Retention {
 public:
  Retention(const config::RetentionSettings& settings, const std::string& replica_id);

  // Runs one batch if one is due. Returns when the next batch is due.
  Result<Instant> RunDueBatch(postgres::ConnectionPool& shared_pool,
                              postgres::Connection& database);

  [[nodiscard]] bool holds_lease() const { return lease_.is_held(); }

  // Releases the lease if it is held, so that another replica can sweep.
  Status ReleaseLease(postgres::Connection& database);

 private:
  struct Table {
    std::string_view delete_sql;
    Duration max_age;
    bool needs_queue_lock;
    telemetry::Counter deleted_counter;
  };

  Status DeleteBatch(postgres::Connection& database);

  std::vector<Table> tables_;
  Duration sweep_interval_ = std::chrono::minutes(1);
  replica::Lease lease_;
  Instant next_sweep_time_;
  std::size_t table_index_ = 0;
  std::int64_t cursor_ = 0;          // The last primary key scanned in tables_[table_index_].
  Duration empty_batch_duration_{};  // Spent in this sweep on batches that deleted no row.
};

}  // namespace sidepost::maintenance
