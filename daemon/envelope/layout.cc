#include "envelope/layout.h"

#include <algorithm>
#include <utility>

namespace sidepost::envelope {
namespace {

std::vector<HeaderBinding> ListCloudEventsBindings() {
  std::vector<HeaderBinding> bindings{
      {&HeaderValues::spec_version, "ce_specversion"},     {&HeaderValues::id, "ce_id"},
      {&HeaderValues::source, "ce_source", true},          {&HeaderValues::type, "ce_type"},
      {&HeaderValues::version, "ce_eventversion"},         {&HeaderValues::occurred_at, "ce_time"},
      {&HeaderValues::content_type, "content-type", true}, {&HeaderValues::key, "ce_partitionkey"}};
  for (const message::TextField& field : message::kTextFields) {
    for (const std::string_view header : field.cloudevents_headers) {
      if (!header.empty()) bindings.push_back({field.member, std::string(header)});
    }
  }
  return bindings;
}

std::vector<HeaderBinding> ListCapBindings() {
  std::vector<HeaderBinding> bindings{{&HeaderValues::id, "cap-msg-id"},
                                      {&HeaderValues::type, "cap-msg-name"},
                                      {&HeaderValues::occurred_at, "cap-senttime"}};
  for (const message::TextField& field : message::kTextFields) {
    if (!field.cap_header.empty())
      bindings.push_back({field.member, std::string(field.cap_header)});
  }
  return bindings;
}

// Returns the bindings in which `format` differs from the native format.
std::vector<HeaderBinding> ListFormatBindings(config::Format format) {
  switch (format) {
    case config::Format::kCloudEvents:
      return ListCloudEventsBindings();
    case config::Format::kDebezium:
      return {{&HeaderValues::id, "id"}, {&HeaderValues::type, "eventType"}};
    case config::Format::kCap:
      return ListCapBindings();
    case config::Format::kNative:
    case config::Format::kIronAlpine:
      break;
  }
  return {};
}

std::vector<HeaderBinding> ListNativeBindings() {
  std::vector<HeaderBinding> bindings{{&HeaderValues::id, "event-id"},
                                      {&HeaderValues::type, "event-type"},
                                      {&HeaderValues::version, "event-version"},
                                      {&HeaderValues::occurred_at, "occurred-at"}};
  for (const message::TextField& field : message::kTextFields) {
    bindings.push_back({field.member, std::string(field.native_header)});
  }
  bindings.push_back({&HeaderValues::key, "partition-key"});
  return bindings;
}

}  // namespace

std::vector<HeaderBinding> BuildLayout(const config::TopicSettings& settings) {
  auto layout = ListFormatBindings(settings.format);
  for (auto& native : ListNativeBindings()) {
    if (std::ranges::count(layout, native.member, &HeaderBinding::member) == 0) {
      layout.push_back(std::move(native));
    }
  }
  for (auto& [member, header, is_overridable] : layout) {
    if (member == &HeaderValues::id && !settings.id_header.empty()) header = settings.id_header;
    if (member == &HeaderValues::type && !settings.type_header.empty()) {
      header = settings.type_header;
    }
  }
  return layout;
}

}  // namespace sidepost::envelope
