#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "postgres/wire.h"

struct pg_result;

namespace sidepost::postgres {

// A column of one result, resolved from its name by Rows::GetColumn() or Row::ListColumns().
enum class Column : int {};

// A view of one row of a Rows. The SQL must cast jsonb and numeric columns.
//
// Each getter takes a column name or a Column. A name is resolved on every call, so a loop over
// many rows resolves its columns once, with Rows::GetColumn(). An unknown name aborts the process.
class Row {
 public:
  Row(const pg_result* result, int index) : result_(result), index_(index) {}

  // The column's bytes, valid as long as the Rows.
  [[nodiscard]] std::optional<std::string_view> GetRaw(Column column) const;
  [[nodiscard]] std::optional<std::string_view> GetRaw(std::string_view column_name) const;

  [[nodiscard]] std::vector<Column> ListColumns() const;
  [[nodiscard]] std::string_view GetColumnName(Column column) const;

  template <typename T>
  [[nodiscard]] std::optional<T> GetOptional(auto column) const {
    const auto bytes = GetRaw(column);
    return bytes ? std::optional<T>(Wire<T>::Read(*bytes)) : std::nullopt;
  }

  // These four read NULL as an empty string, 0 or false.
  template <typename T>
  [[nodiscard]] T Get(auto column) const {
    return GetOptional<T>(column).value_or(T{});
  }
  [[nodiscard]] std::string_view GetText(auto column) const { return GetRaw(column).value_or(""); }
  [[nodiscard]] std::int64_t GetInt(auto column) const { return Get<std::int64_t>(column); }
  [[nodiscard]] bool GetBool(auto column) const { return Get<bool>(column); }

  [[nodiscard]] bool IsNull(auto column) const { return !GetRaw(column); }

  // Reads a one-dimensional array.
  template <typename T>
  [[nodiscard]] std::vector<T> GetVector(auto column) const {
    std::vector<T> values;
    for (const std::string_view bytes : SplitArray(GetText(column))) {
      values.push_back(Wire<T>::Read(bytes));
    }
    return values;
  }

  // A Row is also the iterator of Rows.
  const Row& operator*() const { return *this; }
  Row& operator++() {
    ++index_;
    return *this;
  }
  bool operator==(const Row&) const = default;

 private:
  static std::vector<std::string_view> SplitArray(std::string_view array_bytes);

  const pg_result* result_;
  int index_;
};

// A statement's result. Copies share it.
class Rows {
 public:
  Rows() = default;
  explicit Rows(pg_result* owned_result);

  // Aborts the process if the result has no such column.
  [[nodiscard]] Column GetColumn(std::string_view name) const;

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] std::int64_t affected_row_count() const;  // Of an INSERT, UPDATE or DELETE.

  // Every column of a row with `index >= size()` is NULL.
  Row operator[](std::size_t index) const { return {result_.get(), static_cast<int>(index)}; }
  [[nodiscard]] Row front() const { return (*this)[0]; }
  [[nodiscard]] Row begin() const { return front(); }
  [[nodiscard]] Row end() const { return (*this)[size()]; }

 private:
  std::shared_ptr<pg_result> result_;
};

}  // namespace sidepost::postgres
