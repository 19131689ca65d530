#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "dispatch/payload_cache.h"
#include "dispatch/queue_entry.h"
#include "message/fields.h"
#include "postgres/rows.h"

namespace sidepost::dispatch {

// Interned topic names, which DeliveryAttempt::topic points into.
using TopicNameSet = std::set<std::string, std::less<>>;

// Decodes the rows of one result of the JoinMessages statement. Resolves each column once.
class QueueRowDecoder {
 public:
  QueueRowDecoder(const postgres::Rows& rows, TopicNameSet& topic_names, PayloadCache& payloads);

  [[nodiscard]] OrderKey GetOrderKey(postgres::Row row) const { return row.GetInt(order_key_); }
  [[nodiscard]] QueuePosition GetPosition(postgres::Row row) const { return row.GetInt(position_); }
  [[nodiscard]] bool IsWithinByteLimit(postgres::Row row) const {
    return row.GetBool(is_within_byte_limit_);
  }
  [[nodiscard]] std::size_t GetRowBytes(postgres::Row row) const {
    return static_cast<std::size_t>(row.GetInt(bytes_));
  }

  // Appends nothing if the row has no message, as is the case past the byte limit.
  void AppendEntry(postgres::Row row, std::vector<QueueEntry>& entries);

 private:
  [[nodiscard]] Message DecodeMessage(postgres::Row row) const;

  TopicNameSet& topic_names_;
  PayloadCache& payloads_;
  const postgres::Rows& rows_;
  const postgres::Column position_ = rows_.GetColumn("position");
  const postgres::Column order_key_ = rows_.GetColumn("order_key");
  const postgres::Column is_within_byte_limit_ = rows_.GetColumn("is_within_byte_limit");
  const postgres::Column nonce_ = rows_.GetColumn("nonce");
  const postgres::Column attempts_ = rows_.GetColumn("attempts");
  const postgres::Column interruptions_ = rows_.GetColumn("interruptions");
  const postgres::Column bytes_ = rows_.GetColumn("bytes");
  const postgres::Column inbox_seq_ = rows_.GetColumn("inbox_seq");
  const postgres::Column prior_finish_count_ = rows_.GetColumn("prior_finish_count");
  const postgres::Column topic_ = rows_.GetColumn("topic");
  const postgres::Column partition_ = rows_.GetColumn("partition");
  const postgres::Column kafka_offset_ = rows_.GetColumn("kafka_offset");
  const postgres::Column version_ = rows_.GetColumn("version");
  const postgres::Column occurred_at_ = rows_.GetColumn("occurred_at");
  const postgres::Column received_at_ = rows_.GetColumn("received_at");
  const postgres::Column id_ = rows_.GetColumn("id");
  const postgres::Column type_ = rows_.GetColumn("type");
  const postgres::Column key_ = rows_.GetColumn("key");
  const postgres::Column payload_ = rows_.GetColumn("payload");
  const postgres::Column headers_ = rows_.GetColumn("headers");
  // Indexed like message::kTextFields. Resolved only for the fields with is_in_api.
  std::array<postgres::Column, message::kTextFieldCount> text_fields_{};
};

}  // namespace sidepost::dispatch
