#pragma once

// Maps the columns of an application's own outbox table to those of Sidepost's outbox.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "adopt/adopt.h"
#include "base/result.h"

namespace sidepost::adopt {

struct AdoptedColumn {
  std::string name;
  std::string quoted_name;
  std::string type;  // See ListColumns in adopt.sql.
};

struct AdoptedTable {
  std::string name;           // Qualified and quoted.
  std::string schema;         // Sidepost's schema, unquoted.
  std::string function_name;  // Of the trigger function; needs no escaping.
  bool is_partitioned = false;
  std::vector<AdoptedColumn> columns;
};

// Maps an outbox column to a column name of the adopted table, or to an SQL expression.
using FieldMap = std::map<std::string_view, std::string>;

// SQL expressions over the trigger's NEW row.
struct RowMapping {
  FieldMap values;
  std::optional<std::string> large_object_id;  // Set if the payload column has type oid.

  [[nodiscard]] bool has_binary_key() const { return values.contains("key_bytes"); }
};

// Returns kInvalid for a mapping that would make the application's inserts fail, or give a wrong
// value. `has_routes` is true if the topology's `publish:` section is not empty.
Result<RowMapping> BuildRowMapping(const AdoptedTable& table, const MappingOptions& options,
                                   bool has_routes);

}  // namespace sidepost::adopt
