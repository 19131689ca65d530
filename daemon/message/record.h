#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace sidepost::message {

// Arbitrary bytes, or null. Null and empty are distinct values.
using NullableBytes = std::optional<std::string_view>;

struct Header {
  std::string_view name;
  NullableBytes value;

  bool operator==(const Header&) const = default;
};

// A Kafka record, as non-owning views.
struct Record {
  NullableBytes key;
  NullableBytes value;
  std::span<const Header> headers;
};

}  // namespace sidepost::message
