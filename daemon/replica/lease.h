#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/result.h"
#include "base/time.h"
#include "postgres/connection.h"
#include "postgres/connection_pool.h"

namespace sidepost::replica {

// An exclusive, expiring lock in Postgres, with a term for fencing. The thread that does the work
// renews it, so a stuck thread loses it. It also records the database's epoch, so a Postgres crash
// or failover ends it.
class Lease {
 public:
  static constexpr Duration kTtl = std::chrono::seconds(6);
  static constexpr Duration kRenewalInterval = std::chrono::milliseconds(1500);

  Lease(std::string name, std::string replica_id)
      : name_(std::move(name)), replica_id_(std::move(replica_id)) {}

  // Tries to start a new term, and returns false while another replica holds the lease. After
  // true, the caller must reload its state from the database.
  Result<bool> Acquire(postgres::Connection& database);

  // Acquire() for a standby, which polls over `shared_pool` and uses `database` only if no other
  // replica holds the lease.
  Result<bool> AcquireIfVacant(postgres::ConnectionPool& shared_pool,
                               postgres::Connection& database);

  // Runs `batch` after a fencing check; if the term has ended, it writes nothing and fails with
  // kStale. It also renews the lease from renew_at() on, so call it by then, with an empty batch if
  // necessary. Any failure clears is_held(); Acquire() then succeeds at once unless another replica
  // has taken over.
  Result<postgres::BatchResults> RunFenced(postgres::Connection& database, postgres::Batch batch);

  // Deletes the lease, so that another replica can acquire it without waiting for kTtl.
  Status Release(postgres::Connection& database);

  // Clears is_held() without a write.
  void Drop() { term_.reset(); }

  [[nodiscard]] bool is_held() const { return term_.has_value(); }
  [[nodiscard]] const std::string& name() const { return name_; }

  // The argument of check_epoch(), for reads that are not fenced.
  [[nodiscard]] std::int64_t epoch() const { return epoch_; }

  [[nodiscard]] Instant renew_at() const { return renewed_at_ + kRenewalInterval; }

  // No other replica can acquire the lease before this instant.
  [[nodiscard]] Instant safe_until() const { return renewed_at_ + kTtl; }

 private:
  std::string name_;
  std::string replica_id_;
  std::optional<std::int64_t> term_;
  std::int64_t epoch_ = 0;
  Instant renewed_at_;
};

}  // namespace sidepost::replica
