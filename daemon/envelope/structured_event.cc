#include "envelope/structured_event.h"

#include <openssl/evp.h>
#include <strings.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <utility>

namespace sidepost::envelope {
namespace {

constexpr std::string_view kContentTypeHeader = "content-type";

bool StartsWithIgnoringCase(std::string_view text, std::string_view prefix) {
  return text.size() >= prefix.size() &&
         strncasecmp(text.data(), prefix.data(), prefix.size()) == 0;
}

// Returns true for `*/json` and `*/*+json`, ignoring media type parameters.
bool IsJsonMediaType(std::string_view media_type) {
  const auto base_type = media_type.substr(0, media_type.find_first_of("; "));
  const auto suffix = base_type.substr(base_type.find_last_of("/+") + 1);
  return suffix.size() == 4 && StartsWithIgnoringCase(suffix, "json");
}

bool DecodeBase64(std::string_view text, std::string& out) {
  const std::size_t padding = text.size() - (text.find_last_not_of('=') + 1);
  if (text.size() % 4 != 0 || padding > 2) return false;
  out.resize(text.size() / 4 * 3);
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(out.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()),
                                   static_cast<int>(text.size()));
  if (!std::cmp_equal(size, out.size())) return false;
  out.resize(out.size() - padding);
  return true;
}

}  // namespace

Result<std::optional<message::Record>> StructuredEventDecoder::Unwrap(const message::Record& record,
                                                                      const HeaderValues& values) {
  const auto value = record.value.value_or("");
  const bool is_declared = StartsWithIgnoringCase(values.content_type, "application/cloudevents");
  // Dapr sends a structured event without any header.
  const bool is_candidate =
      !is_declared && values.spec_version.empty() && value.contains("\"specversion\"");
  if (!is_declared && !is_candidate) return std::nullopt;
  if (!json_.Parse(value)) {
    return MakeError(ErrorKind::kInvalid, "the structured CloudEvent is not a JSON object");
  }
  if (json_.FindMember("specversion") == nullptr) {
    if (is_candidate) return std::nullopt;
    return MakeError(ErrorKind::kInvalid, "the structured CloudEvent has no specversion");
  }
  string_pool_.Reset();
  CollectHeaders(record);
  return message::Record{.key = record.key, .value = SP_TRY(DecodeData()), .headers = headers_};
}

void StructuredEventDecoder::CollectHeaders(const message::Record& record) {
  headers_.clear();
  for (const auto& member : json_.members()) {
    if (member.kind == JsonObject::Kind::kNull) continue;  // Equivalent to absent.
    if (member.name == "data" || member.name == "data_base64") continue;
    const std::string_view name =
        member.name == "datacontenttype"
            ? kContentTypeHeader
            : std::string_view(string_pool_.Acquire().append("ce_").append(member.name));
    headers_.push_back({.name = name, .value = member.text});
  }
  if (json_.FindMember("data") != nullptr && json_.FindMember("datacontenttype") == nullptr) {
    headers_.push_back({.name = kContentTypeHeader, .value = "application/json"});
  }
  // A producer may repeat the attributes as headers. The envelope's values take precedence.
  for (const auto& header : record.headers) {
    if (header.name != kContentTypeHeader && !header.name.starts_with("ce_")) {
      headers_.push_back(header);
    }
  }
}

Result<message::NullableBytes> StructuredEventDecoder::DecodeData() {
  if (const auto* encoded = json_.FindMember("data_base64");
      encoded != nullptr && encoded->kind != JsonObject::Kind::kNull) {
    auto& decoded = string_pool_.Acquire();
    if (encoded->kind != JsonObject::Kind::kString || !DecodeBase64(encoded->text, decoded)) {
      return MakeError(ErrorKind::kInvalid,
                       "the structured CloudEvent's data_base64 is not Base64");
    }
    return message::NullableBytes(decoded);
  }
  const auto* data = json_.FindMember("data");
  if (data == nullptr) return message::NullableBytes();
  const auto* media_type = json_.FindMember("datacontenttype");
  const bool is_json = media_type == nullptr || IsJsonMediaType(media_type->text);
  return message::NullableBytes(is_json ? data->json : data->text);
}

}  // namespace sidepost::envelope
