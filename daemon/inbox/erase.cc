#include "inbox/erase.h"

#include <fmt/format.h>

#include <string>

#include "inbox/erase.sql.h"
#include "message/fields.h"

namespace sidepost::inbox {

Result<dead_letters::EraseCounts> EraseRows(postgres::Connection& database,
                                            const std::vector<std::int64_t>& seqs) {
  const std::string assignments =
      message::FormatFieldList("{name} = NULL", &message::TextField::is_erased);
  const postgres::Rows rows = SP_TRY(database.Query(
      fmt::format(fmt::runtime(sql::kEraseRows), fmt::arg("text_field_assignments", assignments)),
      seqs));
  return dead_letters::EraseCounts{.erased_count = rows.front().GetInt("erased_count"),
                                   .cancelled_count = rows.front().GetInt("cancelled_count")};
}

}  // namespace sidepost::inbox
