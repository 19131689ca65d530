#include <algorithm>
#include <ranges>
#include <string>
#include <vector>

#include "base/text.h"
#include "envelope/reader.h"
#include "envelope/writer.h"
#include "fuzz/fuzz.h"
#include "message/header_codec.h"

namespace sidepost::fuzz {
namespace {

void CheckHeaderCodec(std::span<const message::Header> headers) {
  std::string encoded;
  message::EncodeHeaders(headers, encoded);
  Require(std::ranges::equal(message::DecodeHeaders(encoded), headers));
}

// For any record, the text fields must be valid values of a Postgres text column.
void CheckReader(const config::TopicSettings& settings, const message::Record& record) {
  const auto is_text = [](std::string_view text) { return IsUtf8(text) && !text.contains('\0'); };
  envelope::Reader reader("topic", settings);
  const envelope::Message message = reader.Read(record, {.topic_id = "id"});
  Require(!message.id.empty());
  for (const std::string_view text : {message.id, message.type}) {
    Require(is_text(text) && text.size() <= message::kMaxFieldBytes);
  }
  for (const message::TextField& field : message::kTextFields) {
    const std::string_view text = message.fields.*field.member;
    Require(is_text(text) && text.size() <= field.max_bytes);
  }
  Require(!message.defect || is_text(message.defect->error));
  for (const message::Header& header : message.headers) Require(is_text(header.name));
  if (settings.format != config::Format::kCloudEvents) Require(message.payload == record.value);
  CheckHeaderCodec(message.headers);
}

}  // namespace

// The input is a payload, then one `name=value` line for each header.
void FuzzInput(std::string_view input) {
  CheckHeaderCodec(message::DecodeHeaders(input));
  std::vector<message::Header> headers;
  for (const auto line_range : std::views::split(input, '\n') | std::views::drop(1)) {
    const std::string_view line(line_range.begin(), line_range.end());
    const std::size_t separator_index = line.find('=');
    headers.push_back({.name = line.substr(0, separator_index), .value = std::nullopt});
    if (separator_index != std::string_view::npos)
      headers.back().value = line.substr(separator_index + 1);
  }
  const std::string_view payload = input.substr(0, input.find('\n'));
  using enum config::Format;
  for (const config::Format format : {kNative, kCloudEvents, kDebezium, kCap, kIronAlpine}) {
    const config::TopicSettings settings{.format = format};
    CheckReader(settings, {.key = "key", .value = payload, .headers = headers});
    envelope::Writer writer(settings, "service");
    CheckReader(settings, writer.Write({.type = "Type", .payload = "{}", .headers_json = payload}));
  }
}

}  // namespace sidepost::fuzz
