#pragma once

#include <string_view>

#include "config/field.h"
#include "config/topology.h"

namespace sidepost::config {

// Parses `kafka:`, and rejects the librdkafka properties that the delivery guarantees depend on.
KafkaSettings ReadKafkaSection(const Field& section, std::string_view service);

}  // namespace sidepost::config
