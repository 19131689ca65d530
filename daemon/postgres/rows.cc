#include "postgres/rows.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace sidepost::postgres {
namespace {

// Unlike PQfnumber(), this takes a string_view and applies no identifier case folding.
Column ResolveColumn(const pg_result* result, std::string_view name) {
  for (int index = 0; index < PQnfields(result); ++index) {
    if (PQfname(result, index) == name) return Column{index};
  }
  AbortOnFailedCheck(fmt::format("the query result has no column named {}", name));
}

}  // namespace

std::optional<std::string_view> Row::GetRaw(Column column) const {
  const int field = std::to_underlying(column);
  const auto length = static_cast<std::size_t>(PQgetlength(result_, index_, field));
  if (length == 0 && PQgetisnull(result_, index_, field) != 0) return std::nullopt;
  return std::string_view(PQgetvalue(result_, index_, field), length);
}

std::optional<std::string_view> Row::GetRaw(std::string_view column_name) const {
  return GetRaw(ResolveColumn(result_, column_name));
}

std::vector<Column> Row::ListColumns() const {
  std::vector<Column> columns;
  for (int index = 0; index < PQnfields(result_); ++index) columns.push_back(Column{index});
  return columns;
}

std::string_view Row::GetColumnName(Column column) const {
  return PQfname(result_, std::to_underlying(column));
}

std::vector<std::string_view> Row::SplitArray(std::string_view array_bytes) {
  array_bytes.remove_prefix(std::min(kArrayHeaderBytes, array_bytes.size()));
  std::vector<std::string_view> elements;
  while (!array_bytes.empty()) {
    const auto length =
        static_cast<std::size_t>(std::max(ReadBigEndian<std::int32_t>(array_bytes), 0));
    elements.push_back(array_bytes.substr(4, length));
    array_bytes.remove_prefix(4 + length);
  }
  return elements;
}

Rows::Rows(pg_result* owned_result) : result_(owned_result, PQclear) {}

Column Rows::GetColumn(std::string_view name) const { return ResolveColumn(result_.get(), name); }

std::size_t Rows::size() const { return static_cast<std::size_t>(PQntuples(result_.get())); }

std::int64_t Rows::affected_row_count() const {
  return ParseInteger<std::int64_t>(PQcmdTuples(result_.get())).value_or(0);
}

}  // namespace sidepost::postgres
