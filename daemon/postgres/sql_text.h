#pragma once

// SQL source text is independent of the installation. It uses three placeholders:
//
//   sidepost.name   a table or an API function in the configured schema
//   private.name    a function, view or type of this release's revision, in that schema
//   {schema}        the unquoted name of that schema

#include <string>
#include <string_view>

namespace sidepost::postgres {

struct SchemaNames {
  std::string schema;          // Contains no quotation mark or backslash.
  std::string private_suffix;  // Appended to the name of each private object.
};

// Replaces the placeholders in `sql`.
std::string SubstituteSchema(std::string_view sql, const SchemaNames& names);

// An SQL string literal for `text`. It contains neither a placeholder nor a dollar sign, so it is
// safe in SubstituteSchema() and inside a dollar-quoted string.
std::string QuoteLiteral(std::string_view text);

}  // namespace sidepost::postgres
