#pragma once

#include <string>

#include "base/result.h"

namespace sidepost::kafka {

// Validates a property's `name` and `value` with librdkafka, without opening a connection.
Status CheckProperty(const std::string& name, const std::string& value);

}  // namespace sidepost::kafka
