#include "dead_letters/erase.h"

#include <string_view>

#include "dead_letters/erase.sql.h"
#include "message/fields.h"

namespace sidepost::dead_letters {

Result<EraseCounts> EraseRows(postgres::Connection& database,
                              const std::vector<std::int64_t>& ids) {
  std::vector<std::string_view> erased_fields;
  for (const message::TextField& field : message::kTextFields) {
    if (field.is_erased) erased_fields.push_back(field.name);
  }
  const postgres::Rows rows = SP_TRY(database.Query(sql::kEraseRows, ids, erased_fields));
  return EraseCounts{.erased_count = rows.affected_row_count()};
}

}  // namespace sidepost::dead_letters
