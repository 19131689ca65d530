#include "postgres/sql_text.h"

#include <fmt/core.h>

namespace sidepost::postgres {
namespace {

constexpr std::string_view kSchemaQualifier = "sidepost.";
constexpr std::string_view kPrivateQualifier = "private.";
constexpr std::string_view kSchemaPlaceholder = "{schema}";

bool ConsumePrefix(std::string_view& text, std::string_view prefix) {
  const bool has_prefix = text.starts_with(prefix);
  if (has_prefix) text.remove_prefix(prefix.size());
  return has_prefix;
}

std::string_view ConsumeIdentifier(std::string_view& text) {
  const std::string_view identifier =
      text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_"));
  text.remove_prefix(identifier.size());
  return identifier;
}

}  // namespace

std::string SubstituteSchema(std::string_view sql, const SchemaNames& names) {
  const std::string qualifier = names.schema == "sidepost" ? std::string(kSchemaQualifier)
                                                           : fmt::format("\"{}\".", names.schema);
  std::string text;
  while (!sql.empty()) {
    if (ConsumePrefix(sql, kSchemaQualifier)) {
      text += qualifier;
    } else if (ConsumePrefix(sql, kPrivateQualifier)) {
      text.append(qualifier).append(ConsumeIdentifier(sql)).append(names.private_suffix);
    } else if (ConsumePrefix(sql, kSchemaPlaceholder)) {
      text += names.schema;
    } else {
      text += sql.front();
      sql.remove_prefix(1);
    }
  }
  return text;
}

std::string QuoteLiteral(std::string_view text) {
  std::string literal = "E'";
  for (; !text.empty(); text.remove_prefix(1)) {
    const char character = text.front();
    if (character == '$' || text.starts_with(kSchemaQualifier) ||
        text.starts_with(kPrivateQualifier) || text.starts_with(kSchemaPlaceholder)) {
      literal += fmt::format("\\x{:02x}", character);
    } else {
      literal.append(character == '\'' || character == '\\' ? 2 : 1, character);
    }
  }
  return literal + '\'';
}

}  // namespace sidepost::postgres
