#include "outbox/erase.h"

#include <fmt/format.h>

#include <string>
#include <utility>

#include "message/fields.h"
#include "outbox/erase.sql.h"
#include "postgres/batch.h"

namespace sidepost::outbox {

Result<dead_letters::EraseCounts> EraseRows(postgres::Connection& database,
                                            const std::vector<postgres::Uuid>& ids) {
  const std::string assignments =
      message::FormatFieldList(sql::kEraseTextField, &message::TextField::is_erased);
  const postgres::Rows rows = SP_TRY(database.Query(
      fmt::format(fmt::runtime(sql::kEraseRows), fmt::arg("text_field_assignments", assignments)),
      ids));
  return dead_letters::EraseCounts{.erased_count = rows.front().GetInt("erased_count"),
                                   .cancelled_count = rows.front().GetInt("cancelled_count")};
}

Result<std::int64_t> CountUnconfirmedCancellations(postgres::Connection& database) {
  const postgres::Rows rows = SP_TRY(database.Query(sql::kCountUnconfirmedCancellations));
  return rows.front().GetInt("row_count");
}

Status ConfirmCancellations(postgres::Connection& database, replica::Lease& lease,
                            const std::function<void()>& purge_producer) {
  if (SP_TRY(database.Query(sql::kFindCancellation)).empty()) return {};
  purge_producer();
  postgres::Batch batch;
  batch.Add(sql::kDeleteCancellations);
  SP_TRY(lease.RunFenced(database, std::move(batch)));
  return {};
}

}  // namespace sidepost::outbox
