// The mapping between headers and fields in each format. Writer and Reader share it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/topology.h"
#include "message/fields.h"

namespace sidepost::envelope {

// The header values of one record, as views. An empty view means that the header is not set.
struct HeaderValues : message::TextFields {
  std::string_view id;
  std::string_view type;
  std::string_view version;
  std::string_view occurred_at;
  std::string_view key;
  std::string_view source;
  std::string_view spec_version;
  std::string_view content_type;
};

struct HeaderBinding {
  std::string_view HeaderValues::* member;
  std::string header;
  bool is_overridable = false;  // True if an event's custom header of this name replaces it.
};

// Returns the bindings of a topic, in the order in which headers are written. A member may have two
// bindings.
std::vector<HeaderBinding> BuildLayout(const config::TopicSettings& settings);

}  // namespace sidepost::envelope
