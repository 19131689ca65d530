#pragma once

#include <string>
#include <string_view>

namespace sidepost::telemetry {

// Returns `text` as a quoted JSON string. Control characters and invalid UTF-8 are escaped by
// ToPrintable().
std::string ToJsonString(std::string_view text);

}  // namespace sidepost::telemetry
