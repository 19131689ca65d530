#include "adopt/row_mapping.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "adopt/row_mapping.sql.h"
#include "base/text.h"
#include "config/names.h"
#include "message/fields.h"

namespace sidepost::adopt {
namespace {

enum class FieldType : std::uint8_t { kText, kUuid, kJson, kInteger, kTimestamp };

struct OutboxField {
  std::string_view name;
  FieldType type = FieldType::kText;
};

// The outbox columns that are not in message::kTextFields.
constexpr auto kCoreFields = std::to_array<OutboxField>({{"id", FieldType::kUuid},
                                                         {"type"},
                                                         {"topic"},
                                                         {"key"},
                                                         {"payload"},
                                                         {"headers", FieldType::kJson},
                                                         {"version", FieldType::kInteger},
                                                         {"occurred_at", FieldType::kTimestamp},
                                                         {"deliver_at", FieldType::kTimestamp}});

// Every outbox column that --map accepts.
constexpr auto kOutboxFields = [] {
  std::array<OutboxField, kCoreFields.size() + message::kTextFieldCount> fields{};
  std::ranges::transform(message::kTextFields, std::ranges::copy(kCoreFields, fields.begin()).out,
                         [](const message::TextField& field) { return OutboxField{field.name}; });
  return fields;
}();

template <typename Items>
std::vector<std::string_view> ListNames(const Items& items) {
  std::vector<std::string_view> names;
  for (const auto& item : items) names.push_back(item.name);
  return names;
}

// Matches `name` exactly or, failing that, case-insensitively.
Result<AdoptedColumn> FindColumn(const AdoptedTable& table, std::string_view name) {
  auto found = std::ranges::find(table.columns, name, &AdoptedColumn::name);
  if (found == table.columns.end()) {
    found = std::ranges::find(table.columns, ToLowercase(name),
                              [](const AdoptedColumn& column) { return ToLowercase(column.name); });
  }
  if (found != table.columns.end()) return *found;
  return MakeError(ErrorKind::kInvalid, "table {} has no column {}{}", ToPrintable(table.name),
                   ToPrintable(name), FormatSuggestion(name, ListNames(table.columns)));
}

std::string BuildColumnText(const AdoptedColumn& column) {
  return fmt::format(fmt::runtime(TrimWhitespace(sql::kReadColumnText)), column.quoted_name);
}

// Returns the SQL expression that converts NEW.`column` to `field_type`, or std::nullopt if the
// column's type has no conversion that is exact and independent of the session's settings.
std::optional<std::string> BuildConversion(const AdoptedColumn& column, FieldType field_type) {
  const auto has_type = [&](auto... types) { return ((column.type == types) || ...); };
  const bool is_text = has_type("text", "varchar", "bpchar", "name", "citext");
  const bool is_integer = has_type("int2", "int4", "int8");
  std::string text = BuildColumnText(column);
  // The output function of these types differs from their cast to text.
  if (has_type("bpchar", "bool", "inet")) text = fmt::format("{}::{}::text", text, column.type);
  const auto convert_if = [&](bool is_convertible, std::string_view suffix) {
    return is_convertible ? std::optional(text + std::string(suffix)) : std::nullopt;
  };
  switch (field_type) {
    case FieldType::kText:
      if (has_type("bytea")) return fmt::format("convert_from({}::bytea, 'UTF8')", text);
      return convert_if(is_text || is_integer ||
                            has_type("enum", "uuid", "json", "jsonb", "xml", "numeric", "bool",
                                     "date", "timestamp", "inet"),
                        "");
    case FieldType::kUuid:
      if (!is_text) return convert_if(has_type("uuid"), "::uuid");
      // Text that is not a UUID yields NULL, so the outbox generates an id.
      return fmt::format(
          "substring({} FROM '(?i)^[0-9a-f]{{8}}(?:-?[0-9a-f]{{4}}){{4}}[0-9a-f]{{8}}$')::uuid",
          text);
    case FieldType::kJson:
      if (is_text) return fmt::format("nullif({}, '')::jsonb", text);
      return convert_if(has_type("json", "jsonb"), "::jsonb");
    case FieldType::kInteger:
      return convert_if(is_integer, "::int8");
    case FieldType::kTimestamp:
      if (has_type("timestamp")) return text + "::timestamp AT TIME ZONE 'UTC'";
      return convert_if(has_type("timestamptz"), "::timestamptz");
  }
  std::unreachable();
}

std::unexpected<Error> MakeColumnTypeError(const AdoptedColumn& column, std::string_view field) {
  return MakeError(ErrorKind::kInvalid,
                   "column {0} has type {1}, which cannot be converted to the field {2}; map "
                   "another column, or unmap it with --map {2}=",
                   ToPrintable(column.name), ToPrintable(column.type), field);
}

Status ParseColumnMappings(std::string_view mappings, FieldMap& columns) {
  while (!mappings.empty()) {
    const std::string_view entry = mappings.substr(0, mappings.find(','));
    mappings.remove_prefix(std::min(entry.size() + 1, mappings.size()));
    const auto separator = entry.find('=');
    const std::string name = ToLowercase(TrimWhitespace(entry.substr(0, separator)));
    const auto* field = std::ranges::find(kOutboxFields, name, &OutboxField::name);
    if (separator == std::string_view::npos || field == kOutboxFields.end()) {
      return MakeError(ErrorKind::kInvalid, "--map {}: write FIELD=COLUMN; the fields are {}",
                       ToPrintable(entry), fmt::join(ListNames(kOutboxFields), ", "));
    }
    columns[field->name] = TrimWhitespace(entry.substr(separator + 1));
  }
  return {};
}

// The defaults are the preset's columns or, without a preset, the columns named like the fields.
// --map overrides them, and an empty column name unmaps a field.
Result<FieldMap> ResolveColumnMapping(const AdoptedTable& table, const MappingOptions& options) {
  FieldMap columns;
  if (options.preset) {
    // Debezium's outbox event router does not require a type column.
    columns = {{"id", "id"},
               {"key", "aggregateid"},
               {"payload", "payload"},
               {"type", FindColumn(table, "type") ? "type" : "aggregatetype"}};
  } else {
    for (const auto& [name, type] : kOutboxFields) {
      const auto column = FindColumn(table, name);
      // A text field is mapped whatever its column's type, so that a key is never omitted silently.
      if (column && (type == FieldType::kText || BuildConversion(*column, type)))
        columns[name] = column->name;
    }
  }
  for (const std::string& mappings : options.column_mappings)
    SP_TRY(ParseColumnMappings(mappings, columns));
  std::erase_if(columns, [](const auto& entry) { return entry.second.empty(); });
  for (const std::string_view required : {"type", "payload"}) {
    if (columns.contains(required)) continue;
    return MakeError(
        ErrorKind::kInvalid,
        "no column is mapped to the field {0}; pass --map {0}=COLUMN; the columns of {1} are {2}",
        required, ToPrintable(table.name),
        ToPrintable(fmt::format("{}", fmt::join(ListNames(table.columns), ", "))));
  }
  return columns;
}

Result<std::string> BuildTopicExpression(const AdoptedTable& table, std::string_view pattern) {
  std::vector<std::string> parts;
  while (parts.empty() || !pattern.empty()) {
    std::string_view part = pattern.substr(0, pattern.find_first_not_of(config::kTopicCharacters));
    if (!part.empty()) {
      parts.push_back(fmt::format("'{}'", part));
    } else if (pattern.starts_with('{') && pattern.contains('}')) {
      part = pattern.substr(0, pattern.find('}') + 1);
      const AdoptedColumn column = SP_TRY(FindColumn(table, part.substr(1, part.size() - 2)));
      const auto value = BuildConversion(column, FieldType::kText);
      if (!value) return MakeColumnTypeError(column, "topic");
      parts.push_back(*value);
    } else {
      return MakeError(ErrorKind::kInvalid,
                       "--topic takes letters, digits, dots, dashes, underscores and {{COLUMN}}");
    }
    pattern.remove_prefix(part.size());
  }
  return fmt::format("{}", fmt::join(parts, " || "));
}

// As in Debezium, a NULL payload is a tombstone. If the key is NULL too, it becomes an empty
// payload.
void AddNullPayloadHandling(const AdoptedColumn& column, FieldMap& values) {
  const std::string is_null = fmt::format("num_nulls(NEW.{}) = 1", column.quoted_name);
  const auto key = values.find(values.contains("key") ? "key" : "key_bytes");
  const std::string has_key = key == values.end() ? "false" : key->second + " IS NOT NULL";
  if (key != values.end()) values["tombstone"] = fmt::format("{} AND {}", is_null, has_key);
  std::string& payload = values.at(values.contains("payload") ? "payload" : "payload_bytes");
  payload =
      fmt::format("CASE WHEN NOT {} THEN {} WHEN NOT {} THEN '' END", is_null, payload, has_key);
}

// Each row determines its topic, so some topics may lack `format: debezium` in the topology file.
// Adding the `id` and `eventType` headers to the row makes every record readable in that format.
void AddDebeziumHeaders(FieldMap& values) {
  std::string headers = fmt::format("'eventType', {}", values.at("type"));
  if (values.contains("id")) headers += fmt::format(", 'id', {}", values.at("id"));
  headers = fmt::format("jsonb_build_object({})", headers);
  std::string& value = values["headers"];
  value = value.empty() ? headers
                        : fmt::format("coalesce(nullif({}, 'null'), '{{}}') || {}", value, headers);
}

}  // namespace

Result<RowMapping> BuildRowMapping(const AdoptedTable& table, const MappingOptions& options,
                                   bool has_routes) {
  if (options.preset && ToLowercase(*options.preset) != "debezium") {
    return MakeError(ErrorKind::kInvalid, "--preset {}: the only preset is debezium",
                     ToPrintable(*options.preset));
  }
  const FieldMap columns = SP_TRY(ResolveColumnMapping(table, options));
  RowMapping mapping;
  FieldMap& values = mapping.values;
  for (const auto& [field, type] : kOutboxFields) {
    if (!columns.contains(field)) continue;
    const AdoptedColumn column = SP_TRY(FindColumn(table, columns.at(field)));
    const std::string text = BuildColumnText(column);
    if (field == "payload" && column.type == "oid") {
      mapping.large_object_id = text + "::oid";
      values["payload_bytes"] = TrimWhitespace(sql::kTakeLargeObject);
    } else if ((field == "payload" || field == "key") && column.type == "bytea") {
      values[field == "key" ? "key_bytes" : "payload_bytes"] = text + "::bytea";
    } else if (const auto value = BuildConversion(column, type)) {
      values[field] = *value;
    } else {
      return MakeColumnTypeError(column, field);
    }
  }
  AddNullPayloadHandling(SP_TRY(FindColumn(table, columns.at("payload"))), values);
  if (options.topic_pattern || (options.preset && !values.contains("topic"))) {
    values["topic"] = SP_TRY(BuildTopicExpression(
        table, options.topic_pattern.value_or("outbox.event.{aggregatetype}")));
  }
  if (!values.contains("topic") && !has_routes) {
    return MakeError(
        ErrorKind::kInvalid,
        "the rows would have no topic; pass --topic, or list their types under publish:");
  }
  if (options.preset) AddDebeziumHeaders(values);
  return mapping;
}

}  // namespace sidepost::adopt
