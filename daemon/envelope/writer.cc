#include "envelope/writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "envelope/json_object.h"
#include "envelope/layout.h"

namespace sidepost::envelope {
namespace {

template <std::size_t kSize>
std::string_view ToStringView(const std::array<char, kSize>& characters) {
  return {characters.data(), kSize};
}

// The outbox does not record a media type, and most CloudEvents consumers require one for JSON.
std::string_view InferMediaType(std::string_view payload) {
  const auto text = TrimWhitespace(payload);
  const bool is_json = (text.starts_with('{') && text.ends_with('}')) ||
                       (text.starts_with('[') && text.ends_with(']'));
  return is_json ? "application/json" : "";
}

}  // namespace

class Writer::Impl {
 public:
  Impl(const config::TopicSettings& settings, std::string_view service)
      : layout_(BuildLayout(settings)),
        service_(service),
        is_cloudevents_(settings.format == config::Format::kCloudEvents) {}

  message::Record Write(const Event& event) {
    const HeaderValues values = CollectHeaderValues(event);
    headers_.clear();
    for (const auto& [member, header, is_overridable] : layout_) {
      if (!(values.*member).empty()) headers_.push_back({.name = header, .value = values.*member});
    }
    if (!event.headers_json.empty()) AddCustomHeaders(event.headers_json);
    if (!event.key) key_ = message::FormatHex(event.id);
    return {
        .key = event.key.value_or(ToStringView(key_)), .value = event.payload, .headers = headers_};
  }

 private:
  HeaderValues CollectHeaderValues(const Event& event) {
    id_ = message::FormatUuid(event.id);
    time_.clear();
    AppendTimestamp(event.occurred_at, time_);
    const char* version_end = std::to_chars(version_.begin(), version_.end(), event.version).ptr;

    HeaderValues values{event.fields};
    values.id = ToStringView(id_);
    values.type = event.type;
    values.version = {version_.data(), version_end};
    values.occurred_at = time_;
    values.key = event.key.value_or("");
    // A CloudEvents attribute is a string, so a binary key is only the record's key.
    if (is_cloudevents_ && (values.key.contains('\0') || !IsUtf8(values.key))) values.key = {};
    values.source = service_;
    values.spec_version = "1.0";
    values.content_type = InferMediaType(event.payload.value_or(""));
    return values;
  }

  void AddCustomHeaders(std::string_view json) {
    if (!custom_headers_.Parse(json)) return;  // The outbox accepts only an object.
    const auto column_header_count = static_cast<std::ptrdiff_t>(headers_.size());
    for (const auto& member : custom_headers_.members()) {
      message::Header custom{.name = member.name, .value = member.text};
      if (member.kind == JsonObject::Kind::kNull) custom.value.reset();
      const auto end = headers_.begin() + column_header_count;
      const auto existing =
          std::ranges::find(headers_.begin(), end, custom.name, &message::Header::name);
      if (existing == end) {
        headers_.push_back(custom);
      } else if (std::ranges::find(layout_, custom.name, &HeaderBinding::header)->is_overridable) {
        *existing = custom;
      }
    }
  }

  std::vector<HeaderBinding> layout_;
  std::string service_;
  bool is_cloudevents_;
  JsonObject custom_headers_;
  std::vector<message::Header> headers_;
  std::array<char, 36> id_{};
  std::array<char, 32> key_{};
  std::array<char, 11> version_{};
  std::string time_;
};

Writer::Writer(const config::TopicSettings& settings, std::string_view service)
    : impl_(std::make_unique<Impl>(settings, service)) {}
Writer::Writer(Writer&&) noexcept = default;
Writer& Writer::operator=(Writer&&) noexcept = default;
Writer::~Writer() = default;

message::Record Writer::Write(const Event& event) { return impl_->Write(event); }

}  // namespace sidepost::envelope
