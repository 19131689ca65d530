#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "config/topology.h"

namespace sidepost::adopt {

// How the columns of the application's table map to outbox fields.
struct MappingOptions {
  std::optional<std::string> preset;
  std::optional<std::string> topic_pattern;  // Literal text, with `{COLUMN}` for a column's value.
  std::vector<std::string> column_mappings;  // Each is a comma-separated list of FIELD=COLUMN.
};

struct Request {
  std::string table_name;  // TABLE or SCHEMA.TABLE, case-insensitive.
  MappingOptions mapping;
  bool apply = false;  // If false, the script is returned but not executed.
  bool undo = false;   // The script drops the trigger instead of creating it.
};

// Returns the SQL script that creates (or drops) the trigger that copies each row inserted into
// `table_name` to Sidepost's outbox. With `apply`, also executes it, in one transaction.
Result<std::string> AdoptTable(const config::Topology& topology, const Request& request);

}  // namespace sidepost::adopt
