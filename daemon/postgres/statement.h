#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "postgres/wire.h"

namespace sidepost::postgres {

// A one-dimensional array parameter, encoded incrementally: one column of a batch, for unnest().
template <typename T>
class Array {
 public:
  void Add(const T& value) {
    const std::size_t start = bytes_.size();
    bytes_.append(4, '\0');
    Wire<T>::Write(value, bytes_);
    WriteInt32At(start, bytes_.size() - start - 4);
    ++size_;
  }

  void AddNull() {
    AppendBigEndian(std::int32_t{-1}, bytes_);
    ++size_;
  }

  void AddOptional(const std::optional<T>& value) { value ? Add(*value) : AddNull(); }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_.size(); }

  [[nodiscard]] std::string Encode() && {
    WriteInt32At(0, 1);  // Dimensions.
    WriteInt32At(8, Wire<T>::kOid);
    WriteInt32At(12, size_);  // Length.
    WriteInt32At(16, 1);      // Lower bound.
    return std::move(bytes_);
  }

 private:
  void WriteInt32At(std::size_t offset, std::size_t value) {
    const std::uint32_t swapped = std::byteswap(static_cast<std::uint32_t>(value));
    std::memcpy(&bytes_[offset], &swapped, sizeof(swapped));
  }

  std::string bytes_ = std::string(kArrayHeaderBytes, '\0');
  std::size_t size_ = 0;
};

// SQL and its parameters: `Statement(sql::kFind, id, Bytes{key}, std::move(array))`. A parameter is
// any type of wire.h, an optional or a vector of one, or an Array. It is copied, or moved.
//
// The SQL may use the placeholders of sql_text.h.
class Statement {
 public:
  struct Parameter {
    std::uint32_t oid;
    std::optional<std::string> bytes;
  };

  template <typename... Args>
  explicit Statement(std::string_view sql, Args&&... args) : sql_(sql) {
    (Bind(std::forward<Args>(args)), ...);
  }

  // Each overload binds the next parameter.
  template <typename T>
  void Bind(const T& value) {
    using Type = Wire<std::decay_t<const T>>;
    Type::Write(value, parameters_.emplace_back(Parameter{Type::kOid, ""}).bytes.value());
  }

  template <typename T>
  void Bind(const std::optional<T>& value) {
    value ? Bind(*value) : parameters_.push_back({Wire<T>::kOid, std::nullopt});
  }

  template <typename T>
  void Bind(Array<T> array) {
    parameters_.push_back({Wire<T>::kArrayOid, std::move(array).Encode()});
  }

  template <typename T>
  void Bind(const std::vector<T>& values) {
    Array<T> array;
    for (const T& value : values) array.Add(value);
    Bind(std::move(array));
  }

  [[nodiscard]] const std::string& sql() const { return sql_; }
  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }

 private:
  std::string sql_;
  std::vector<Parameter> parameters_;
};

}  // namespace sidepost::postgres
