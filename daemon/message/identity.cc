#include "message/identity.h"

// OpenSSL's EVP digest API allocates on every call, which costs more than hashing an id.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>

#include "base/text.h"

namespace sidepost::message {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

constexpr auto kHexValues = [] {
  std::array<std::int8_t, 256> values{};
  values.fill(-1);
  for (std::int8_t i = 0; i < 16; ++i) {
    values[kHexDigits[i]] = i;
    values["0123456789ABCDEF"[i]] = i;
  }
  return values;
}();

// The prefix of the hash of a decimal id. No UUID has this version and variant.
constexpr Id kNumberPrefix = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xfe, 0xff};

constexpr bool IsPrecededByDash(std::size_t byte) {
  return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

Id ComputeDigest(std::initializer_list<std::string_view> parts) {
  SHA256_CTX context;
  SHA256_Init(&context);
  for (const auto part : parts) SHA256_Update(&context, part.data(), part.size());
  std::array<std::uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256_Final(digest.data(), &context);
  Id prefix;
  std::copy_n(digest.begin(), prefix.size(), prefix.begin());
  return prefix;
}

// Fills `bytes` with the least significant bytes of `value`.
template <typename Byte>
void WriteBigEndian(std::uint64_t value, std::span<Byte> bytes) {
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, value >>= 8U) {
    *byte = static_cast<Byte>(value);
  }
}

std::optional<Id> ParseUuid(std::string_view text) {
  const bool has_dashes = text.size() == 36;
  if (!has_dashes && text.size() != 32) return std::nullopt;
  Id id;
  std::size_t text_index = 0;
  for (std::size_t byte = 0; byte < id.size(); ++byte, text_index += 2) {
    if (has_dashes && IsPrecededByDash(byte) && text[text_index++] != '-') return std::nullopt;
    const auto high_nibble = kHexValues[static_cast<std::uint8_t>(text[text_index])];
    const auto low_nibble = kHexValues[static_cast<std::uint8_t>(text[text_index + 1])];
    if (high_nibble < 0 || low_nibble < 0) return std::nullopt;
    id[byte] = static_cast<std::uint8_t>((high_nibble * 16) + low_nibble);
  }
  return id;
}

std::optional<Id> ParseNumber(std::string_view text) {
  const auto number = ParseInteger<std::uint64_t>(text);
  if (!number || text.front() == '0') return std::nullopt;  // "07" and "7" are different ids.
  Id id = kNumberPrefix;
  WriteBigEndian<std::uint8_t>(*number, std::span(id).last(8));
  return id;
}

template <std::size_t kSize>
std::array<char, kSize> FormatId(const Id& id) {
  std::array<char, kSize> text{};
  std::size_t text_index = 0;
  for (std::size_t byte = 0; byte < id.size(); ++byte) {
    if (kSize > 2 * id.size() && IsPrecededByDash(byte)) text[text_index++] = '-';
    text[text_index++] = kHexDigits[id[byte] / 16];
    text[text_index++] = kHexDigits[id[byte] % 16];
  }
  return text;
}

}  // namespace

Id HashId(std::string_view raw_id) {
  if (const auto uuid = ParseUuid(raw_id)) return *uuid;
  if (const auto number = ParseNumber(raw_id)) return *number;
  return ComputeDigest({raw_id});
}

Id DeriveIdFromOrigin(const Origin& origin) {
  std::array<char, 12> location{};
  WriteBigEndian<char>(origin.partition, std::span(location).first(4));
  WriteBigEndian<char>(origin.offset, std::span(location).last(8));
  Id id = ComputeDigest({origin.topic_id, {location.data(), location.size()}});
  const auto time = std::chrono::floor<std::chrono::milliseconds>(origin.timestamp);
  WriteBigEndian<std::uint8_t>(time.time_since_epoch().count(), std::span(id).first(6));
  id[6] = (id[6] & 0x0fU) | 0x70U;  // UUID version 7.
  id[8] = (id[8] & 0x3fU) | 0x80U;  // The RFC 9562 variant.
  return id;
}

std::int64_t ComputeIdScope(std::string_view topic, std::string_view source) {
  const Id digest = ComputeDigest({topic, " ", source});  // A topic name contains no space.
  std::uint64_t scope = 0;
  for (const auto byte : std::span(digest).first(8)) scope = (scope << 8U) | byte;
  return static_cast<std::int64_t>(scope);
}

std::array<char, 32> FormatHex(const Id& id) { return FormatId<32>(id); }

std::array<char, 36> FormatUuid(const Id& id) { return FormatId<36>(id); }

}  // namespace sidepost::message
