#include "dispatch/queue_row_decoder.h"

#include <cstddef>
#include <string_view>

#include "message/header_codec.h"

namespace sidepost::dispatch {
namespace {

using message::kTextFieldCount;
using message::kTextFields;

// Upper bounds on what protobuf encoding and the fixed-size fields add to a Delivery and a Header.
constexpr std::size_t kDeliveryOverheadBytes = 256;
constexpr std::size_t kHeaderOverheadBytes = 12;

}  // namespace

QueueRowDecoder::QueueRowDecoder(const postgres::Rows& rows, TopicNameSet& topic_names,
                                 PayloadCache& payloads)
    : topic_names_(topic_names), payloads_(payloads), rows_(rows) {
  for (std::size_t i = 0; i < kTextFieldCount; ++i) {
    if (kTextFields[i].is_in_api) text_fields_[i] = rows.GetColumn(kTextFields[i].name);
  }
}

void QueueRowDecoder::AppendEntry(postgres::Row row, std::vector<QueueEntry>& entries) {
  const auto topic_name = row.GetRaw(topic_);
  if (!topic_name) return;
  auto topic = topic_names_.find(*topic_name);
  if (topic == topic_names_.end()) topic = topic_names_.emplace(*topic_name).first;
  QueueEntry& entry = entries.emplace_back(QueueEntry{
      .attempt = {.key = GetOrderKey(row),
                  .position = GetPosition(row),
                  .nonce = row.GetInt(nonce_),
                  .failure_count = row.Get<int>(attempts_),
                  .interruption_count = row.Get<int>(interruptions_),
                  .topic = *topic,
                  .received_at = row.Get<Timestamp>(received_at_),
                  .inbox_seq = row.GetInt(inbox_seq_),
                  .prior_finish_count = static_cast<int>(row.GetInt(prior_finish_count_))},
      .is_replay = row.GetInt(inbox_seq_) != GetPosition(row),
      .message = DecodeMessage(row)});
  entry.wire_bytes = kDeliveryOverheadBytes + topic->size() + entry.message.storage.size() +
                     kHeaderOverheadBytes * entry.message.headers.size();
  if (entry.message.shared_payload) entry.wire_bytes += entry.message.shared_payload->bytes.size();
}

// Copies the row's bytes into Message::storage, so that a long-lived entry does not keep the whole
// result in memory.
Message QueueRowDecoder::DecodeMessage(postgres::Row row) const {
  Message decoded{.id = row.GetText(id_),
                  .type = row.GetText(type_),
                  .key = row.GetRaw(key_),
                  .payload = row.GetRaw(payload_),
                  .occurred_at = row.Get<Timestamp>(occurred_at_),
                  .offset = row.GetInt(kafka_offset_),
                  .partition = row.Get<int>(partition_),
                  .version = row.Get<int>(version_)};
  for (std::size_t i = 0; i < kTextFieldCount; ++i) {
    if (!kTextFields[i].is_in_api) continue;
    decoded.fields.*kTextFields[i].member = row.GetText(text_fields_[i]);
  }
  std::string_view encoded_headers = row.GetText(headers_);
  if (decoded.payload && decoded.payload->size() >= PayloadCache::kMinPayloadBytes) {
    decoded.shared_payload = payloads_.SharePayload(row.GetInt(inbox_seq_), *decoded.payload);
    decoded.payload = decoded.shared_payload->bytes;
  }

  const auto visit_views = [&](auto visit) {
    visit(decoded.id);
    visit(decoded.type);
    for (const message::TextField& field : kTextFields) visit(decoded.fields.*field.member);
    if (decoded.key) visit(*decoded.key);
    if (decoded.payload && !decoded.shared_payload) visit(*decoded.payload);
    visit(encoded_headers);
  };
  std::size_t byte_count = 1;  // Keeps storage.data() non-null if every view is empty.
  visit_views([&](std::string_view view) { byte_count += view.size(); });
  std::vector<char>& storage = decoded.storage;
  storage.reserve(byte_count);
  visit_views([&](std::string_view& view) {
    const auto copy_begin = storage.insert(storage.end(), view.begin(), view.end());
    view = std::string_view(copy_begin, storage.end());
  });
  decoded.headers = message::DecodeHeaders(encoded_headers);
  return decoded;
}

}  // namespace sidepost::dispatch
