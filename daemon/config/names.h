#pragma once

// Name validation. Each Parse function returns the name, or an error that states the valid form.

#include <string>
#include <string_view>

#include "base/result.h"

namespace sidepost::config {

// The characters that Kafka allows in a topic name.
inline constexpr std::string_view kTopicCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";

// True if `name` is one or more of kTopicCharacters.
bool HasOnlyTopicCharacters(std::string_view name);

Result<std::string> ParseTopicName(std::string_view name);
Result<std::string> ParseSchemaName(std::string_view name);

Result<std::string> ParseServiceOrHandlerName(std::string_view name);

// For names defined by other software: an event type, a header or a consumer group.
Result<std::string> ParseExternalName(std::string_view name);

}  // namespace sidepost::config
