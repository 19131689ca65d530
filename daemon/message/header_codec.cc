#include "message/header_codec.h"

#include <cstddef>
#include <cstdint>

namespace sidepost::message {
namespace {

constexpr std::uint64_t kContinuationBit = 0x80;

void AppendVarint(std::uint64_t value, std::string& out) {
  for (; value >= kContinuationBit; value >>= 7U)
    out += static_cast<char>(value | kContinuationBit);
  out += static_cast<char>(value);
}

std::optional<std::uint64_t> TakeVarint(std::string_view& input) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !input.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(input.front());
    input.remove_prefix(1);
    value |= (byte & ~kContinuationBit) << shift;
    if (byte < kContinuationBit) return value;
  }
  return std::nullopt;
}

std::string_view TakeBytes(std::string_view& input, std::size_t size) {
  const auto bytes = input.substr(0, size);
  input.remove_prefix(size);
  return bytes;
}

}  // namespace

void EncodeHeaders(std::span<const Header> headers, std::string& out) {
  for (const auto& [name, value] : headers) {
    AppendVarint(name.size(), out);
    out += name;
    AppendVarint(value ? value->size() + 1 : 0, out);
    if (value) out += *value;
  }
}

std::vector<Header> DecodeHeaders(std::string_view encoded) {
  constexpr std::size_t kTypicalHeaderCount = 8;
  std::vector<Header> headers;
  if (!encoded.empty()) headers.reserve(kTypicalHeaderCount);
  for (;;) {
    const auto name_size = TakeVarint(encoded);
    if (!name_size || *name_size > encoded.size()) return headers;
    const auto name = TakeBytes(encoded, *name_size);
    const auto value_size = TakeVarint(encoded);
    if (!value_size || *value_size > encoded.size() + 1) return headers;
    headers.push_back({.name = name, .value = std::nullopt});
    if (*value_size != 0) headers.back().value = TakeBytes(encoded, *value_size - 1);
  }
}

}  // namespace sidepost::message
