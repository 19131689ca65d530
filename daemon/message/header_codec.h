// The encoding of the inbox's `headers` column. It preserves order and repeated names, and
// distinguishes a null value from an empty one. Each header is: varint name length, name, varint
// value length plus one (0 means null), value.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "message/record.h"

namespace sidepost::message {

// Appends the encoding of `headers` to `out`.
void EncodeHeaders(std::span<const Header> headers, std::string& out);

// Returns the headers in `encoded`, as views into it. Stops at the first truncated header.
std::vector<Header> DecodeHeaders(std::string_view encoded);

}  // namespace sidepost::message
