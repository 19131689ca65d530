#include "envelope/reader.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "envelope/json_object.h"
#include "envelope/layout.h"
#include "envelope/string_pool.h"
#include "envelope/structured_event.h"
#include "message/time_range.h"

namespace sidepost::envelope {
namespace {

bool IsPostgresText(std::string_view bytes) { return !bytes.contains('\0') && IsUtf8(bytes); }

// CAP formats its time in the sender's locale, and Debezium sends none. Both cases are common, so
// the check for `YYYY-` avoids the cost of the error message in ParseTimestamp().
Timestamp ParseTimestampOr(std::string_view text, Timestamp fallback) {
  const Timestamp time = text.find('-') == 4 ? ParseTimestamp(text).value_or(fallback) : fallback;
  return message::IsValidTime(time) ? time : fallback;
}

// Returns "Orders.Placed" for "Orders.Placed, Orders.Contracts, Version=1.0.0.0". Commas inside
// brackets belong to a generic type's arguments.
std::string_view StripAssemblyName(std::string_view type) {
  int depth = 0;
  const auto* comma = std::ranges::find_if(type, [&](char c) {
    if (c == '[') ++depth;
    if (c == ']') --depth;
    return c == ',' && depth == 0;
  });
  const std::string_view name(type.begin(), comma);
  return name.substr(0, name.find_last_not_of(' ') + 1);
}

}  // namespace

class Reader::Impl {
 public:
  Impl(std::string_view topic, const config::TopicSettings& settings)
      : topic_(topic),
        format_(settings.format),
        layout_(BuildLayout(settings)),
        scope_(message::ComputeIdScope(topic, source_)) {}

  Message Read(message::Record record, const message::Origin& origin) {
    string_pool_.Reset();
    HeaderValues values = CollectHeaderValues(record);
    std::optional<Defect> defect;
    if (format_ == config::Format::kCloudEvents) defect = UnwrapCloudEvent(record, values);
    if (format_ == config::Format::kIronAlpine) defect = ResolveDotNetType(record, values);
    if (values.id.empty()) {
      derived_id_ = message::FormatUuid(message::DeriveIdFromOrigin(origin));
      values.id = {derived_id_.data(), derived_id_.size()};
    }
    return {.id_hash = message::HashId(values.id),
            .scope = GetScope(values.source),
            .id = SanitizeText(values.id),
            .type = SanitizeText(values.type),
            .version = ParseInteger<std::int32_t>(values.version).value_or(1),
            .occurred_at = ParseTimestampOr(values.occurred_at, origin.timestamp),
            .fields = SanitizeFields(values),
            .key = record.key,
            .payload = record.value,
            .headers = SanitizeHeaderNames(record.headers),
            .defect = defect};
  }

 private:
  // If a header is repeated, its last value is used, as in Kafka's own clients.
  [[nodiscard]] HeaderValues CollectHeaderValues(const message::Record& record) const {
    HeaderValues values;
    for (const auto& [name, value] : record.headers) {
      for (const auto& binding : layout_) {
        if (name == binding.header) values.*binding.member = value.value_or("");
      }
    }
    return values;
  }

  std::optional<Defect> UnwrapCloudEvent(message::Record& record, HeaderValues& values) {
    const auto unwrapped = structured_decoder_.Unwrap(record, values);
    if (!unwrapped) {
      return Defect{.reason = "DESERIALIZATION_ERROR",
                    .error = string_pool_.Acquire().assign(unwrapped.error().message)};
    }
    if (const auto& binary = *unwrapped) {
      record = *binary;
      values = CollectHeaderValues(record);
    }
    return std::nullopt;
  }

  std::optional<Defect> ResolveDotNetType(const message::Record& record, HeaderValues& values) {
    auto& type = values.type;
    type = StripAssemblyName(type);
    const auto payload = record.value.value_or("");
    if (!payload.contains("\"eventType\"") || !payload_json_.Parse(payload)) return std::nullopt;
    const auto* member = payload_json_.FindMember("eventType");
    if (member == nullptr || member->kind != JsonObject::Kind::kString) return std::nullopt;
    const auto payload_type = StripAssemblyName(member->text);
    if (type.empty()) type = payload_type;
    if (payload_type.empty() || payload_type == type) return std::nullopt;
    return Defect{.reason = "TYPE_MISMATCH",
                  .error = "the type header and the payload's eventType name different types"};
  }

  std::int64_t GetScope(std::string_view source) {
    if (source != source_) {
      source_ = source;
      scope_ = message::ComputeIdScope(topic_, source);
    }
    return scope_;
  }

  std::string_view SanitizeText(std::string_view bytes,
                                std::size_t max_bytes = message::kMaxFieldBytes) {
    if (bytes.empty() || (bytes.size() <= max_bytes && IsPostgresText(bytes))) return bytes;
    return string_pool_.Acquire().assign(ToPrintable(bytes, max_bytes));
  }

  message::TextFields SanitizeFields(const message::TextFields& values) {
    message::TextFields sanitized;
    for (const message::TextField& field : message::kTextFields) {
      sanitized.*field.member = SanitizeText(values.*field.member, field.max_bytes);
    }
    return sanitized;
  }

  std::span<const message::Header> SanitizeHeaderNames(std::span<const message::Header> headers) {
    if (std::ranges::all_of(headers, IsPostgresText, &message::Header::name)) return headers;
    sanitized_headers_.assign(headers.begin(), headers.end());
    for (auto& header : sanitized_headers_) header.name = SanitizeText(header.name);
    return sanitized_headers_;
  }

  std::string topic_;
  config::Format format_;
  std::vector<HeaderBinding> layout_;
  std::string source_;  // The previous record's source; scope_ is its scope.
  std::int64_t scope_;
  StructuredEventDecoder structured_decoder_;
  JsonObject payload_json_;
  StringPool string_pool_;
  std::vector<message::Header> sanitized_headers_;
  std::array<char, 36> derived_id_{};
};

Reader::Reader(std::string_view topic, const config::TopicSettings& settings)
    : impl_(std::make_unique<Impl>(topic, settings)) {}
Reader::Reader(Reader&&) noexcept = default;
Reader& Reader::operator=(Reader&&) noexcept = default;
Reader::~Reader() = default;

Message Reader::Read(const message::Record& record, const message::Origin& origin) {
  return impl_->Read(record, origin);
}

}  // namespace sidepost::envelope
