#include "replica/lease.h"

#include "replica/lease.sql.h"

namespace sidepost::replica {

Result<bool> Lease::Acquire(postgres::Connection& database) {
  const Instant start = Clock::now();
  const postgres::Rows rows = SP_TRY(database.Query(sql::kAcquireLease, name_, replica_id_, kTtl));
  term_ = rows.front().GetOptional<std::int64_t>("term");
  epoch_ = rows.front().GetInt("epoch");
  renewed_at_ = start;
  return is_held();
}

Result<bool> Lease::AcquireIfVacant(postgres::ConnectionPool& shared_pool,
                                    postgres::Connection& database) {
  {
    const auto shared = SP_TRY(shared_pool.Acquire());
    const postgres::Rows holders = SP_TRY(shared->Query(sql::kFindOtherHolder, name_, replica_id_));
    if (!holders.empty()) return false;
  }
  return Acquire(database);
}

Result<postgres::BatchResults> Lease::RunFenced(postgres::Connection& database,
                                                postgres::Batch batch) {
  const Instant start = Clock::now();
  const bool should_renew = start >= renew_at();
  batch.AddPrecondition(postgres::Statement(sql::kCheckLeaseTerm, name_, term_, epoch_,
                                            should_renew ? std::optional(kTtl) : std::nullopt));
  auto results = database.RunBatch(batch);
  if (!results) {
    Drop();
  } else if (should_renew) {
    renewed_at_ = start;
  }
  return results;
}

Status Lease::Release(postgres::Connection& database) {
  Drop();
  SP_TRY(database.Query(sql::kReleaseLease, name_, replica_id_));
  return {};
}

}  // namespace sidepost::replica
