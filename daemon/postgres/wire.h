#pragma once

// C++ values in Postgres's binary format. A parameter's C++ type decides its SQL type.

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/time.h"

namespace sidepost::postgres {

// Marks a parameter as bytea. A plain string is text, and must be UTF-8 without NUL.
struct Bytes {
  std::string_view bytes;
};

// Dimension count, null flag, element OID, length and lower bound of a one-dimensional array.
inline constexpr std::size_t kArrayHeaderBytes = 20;

using Uuid = std::array<std::uint8_t, 16>;

// The OIDs of a type and of its array type.
template <std::uint32_t kElement, std::uint32_t kArray>
struct Oids {
  static constexpr std::uint32_t kOid = kElement;
  static constexpr std::uint32_t kArrayOid = kArray;
};

template <std::integral T>
void AppendBigEndian(T value, std::string& out) {
  static_assert(std::endian::native == std::endian::little);
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(std::byteswap(value));
  out.append(bytes.data(), bytes.size());
}

template <std::integral T>
T ReadBigEndian(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(T));  // NOLINT(*-reinterpret-cast)
  return std::byteswap(value);
}

// Reads a smallint, integer, bigint or xid8.
inline std::int64_t ReadInteger(std::string_view bytes) {
  if (bytes.size() == 2) return ReadBigEndian<std::int16_t>(bytes);
  if (bytes.size() == 4) return ReadBigEndian<std::int32_t>(bytes);
  return ReadBigEndian<std::int64_t>(bytes);
}

template <typename T>
struct Wire;

template <>
struct Wire<bool> : Oids<16, 1000> {
  static void Write(bool value, std::string& out) { out += value ? '\1' : '\0'; }
  static bool Read(std::string_view bytes) { return bytes.starts_with('\1'); }
};

template <typename T>
struct IntegerWire {
  static void Write(T value, std::string& out) { AppendBigEndian(value, out); }
  static T Read(std::string_view bytes) { return static_cast<T>(ReadInteger(bytes)); }
};

template <>
struct Wire<std::int32_t> : Oids<23, 1007>, IntegerWire<std::int32_t> {};

template <>
struct Wire<std::int64_t> : Oids<20, 1016>, IntegerWire<std::int64_t> {};

template <>
struct Wire<double> : Oids<701, 1022> {
  static void Write(double value, std::string& out) {
    AppendBigEndian(std::bit_cast<std::int64_t>(value), out);
  }
  static double Read(std::string_view bytes) { return std::bit_cast<double>(ReadInteger(bytes)); }
};

// Reads text, json and bytea.
template <std::convertible_to<std::string_view> T>
struct Wire<T> : Oids<25, 1009> {
  static void Write(std::string_view value, std::string& out) { out += value; }
  static auto Read(std::string_view bytes) { return T(bytes); }
};

template <>
struct Wire<Bytes> : Oids<17, 1001> {
  static void Write(Bytes value, std::string& out) { out += value.bytes; }
};

template <>
struct Wire<Uuid> : Oids<2950, 2951> {
  static void Write(const Uuid& value, std::string& out) { out.append(value.begin(), value.end()); }
  static Uuid Read(std::string_view bytes) {
    Uuid value{};
    if (bytes.size() == value.size()) std::memcpy(value.data(), bytes.data(), value.size());
    return value;
  }
};

template <>
struct Wire<Timestamp> : Oids<1184, 1185> {
  static constexpr Timestamp kEpoch = std::chrono::sys_days(std::chrono::year(2000) / 1 / 1);
  static void Write(Timestamp value, std::string& out) {
    AppendBigEndian((value - kEpoch).count(), out);
  }
  static Timestamp Read(std::string_view bytes) {
    std::int64_t microsecond_count = 0;
    const bool overflows = __builtin_add_overflow(
        ReadInteger(bytes), kEpoch.time_since_epoch().count(), &microsecond_count);
    return overflows ? Timestamp::max() : Timestamp(Duration(microsecond_count));
  }
};

// An interval is encoded as microseconds, days, months.
template <>
struct Wire<Duration> : Oids<1186, 1187> {
  static void Write(Duration value, std::string& out) {
    AppendBigEndian(value.count(), out);
    AppendBigEndian(std::int64_t{0}, out);
  }
  static Duration Read(std::string_view bytes) {
    if (bytes.empty()) return {};
    return Duration(ReadBigEndian<std::int64_t>(bytes)) +
           std::chrono::days(ReadBigEndian<std::int32_t>(bytes.substr(8))) +
           std::chrono::months(ReadBigEndian<std::int32_t>(bytes.substr(12)));
  }
};

}  // namespace sidepost::postgres
