#include "adopt/trigger_sql.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <string_view>
#include <vector>

#include "adopt/trigger_templates.sql.h"
#include "base/text.h"

namespace sidepost::adopt {
namespace {

// Returns the rendered text with one trailing newline.
template <typename... NamedArgs>
std::string RenderTemplate(std::string_view sql_template, const AdoptedTable& table,
                           const NamedArgs&... args) {
  return fmt::format(fmt::runtime(TrimWhitespace(sql_template)), fmt::arg("table", table.name),
                     fmt::arg("schema", table.schema), fmt::arg("function", table.function_name),
                     args...) +
         '\n';
}

std::string QuoteFunctionBody(std::string_view body) {
  std::string quote = "$adopt$";
  while (body.contains(quote)) quote.insert(1, "_");  // A column name may contain the tag.
  return fmt::format("{0}\n{1}{0}", quote, body);
}

std::string BuildCopyRowBody(const AdoptedTable& table, const RowMapping& mapping) {
  std::vector<std::string_view> fields;
  std::vector<std::string> values;
  for (const auto& [field, value] : mapping.values) {
    fields.push_back(field);
    values.push_back(fmt::format("{} AS {}", value, field));
  }
  const std::string cleanup =
      mapping.large_object_id ? "  " + RenderTemplate(sql::kClearPayloadTemplate, table) : "";
  return RenderTemplate(sql::kCopyRowBodyTemplate, table,
                        fmt::arg("columns", fmt::to_string(fmt::join(fields, ", "))),
                        fmt::arg("values", fmt::to_string(fmt::join(values, ",\n         "))),
                        fmt::arg("cleanup", cleanup));
}

std::string BuildPayloadReaderSql(const AdoptedTable& table, const RowMapping& mapping) {
  if (!mapping.large_object_id) return RenderTemplate(sql::kDropPayloadReaderTemplate, table);
  const std::string body = RenderTemplate(sql::kReadPayloadBodyTemplate, table,
                                          fmt::arg("object_id", *mapping.large_object_id));
  const std::string condition =
      table.is_partitioned ? RenderTemplate(sql::kPeekMoveConditionTemplate, table) : "";
  return RenderTemplate(sql::kCreatePayloadReaderTemplate, table,
                        fmt::arg("body", QuoteFunctionBody(body)),
                        fmt::arg("condition", condition));
}

}  // namespace

std::string BuildCreateTriggerSql(const AdoptedTable& table, const RowMapping& mapping) {
  const std::string condition =
      table.is_partitioned ? RenderTemplate(sql::kTakeMoveConditionTemplate, table) : "";
  std::string script =
      RenderTemplate(sql::kCreateTriggerTemplate, table,
                     fmt::arg("body", QuoteFunctionBody(BuildCopyRowBody(table, mapping))),
                     fmt::arg("condition", condition));
  if (table.is_partitioned) script += '\n' + RenderTemplate(sql::kTrackMovesTemplate, table);
  return script + '\n' + BuildPayloadReaderSql(table, mapping);
}

std::string BuildDropTriggerSql(const AdoptedTable& table) {
  return RenderTemplate(sql::kDropPayloadReaderTemplate, table) +
         RenderTemplate(sql::kDropTriggerTemplate, table);
}

}  // namespace sidepost::adopt
