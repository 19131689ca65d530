#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "config/topology.h"
#include "message/fields.h"
#include "message/identity.h"
#include "message/record.h"

namespace sidepost::envelope {

// The reason for which a message is dead-lettered instead of delivered.
struct Defect {
  std::string_view reason;  // DESERIALIZATION_ERROR or TYPE_MISMATCH.
  std::string_view error;
};

// A parsed record. The id, type, text fields and header names are valid UTF-8 without NUL: other
// bytes are escaped as \xNN. An empty one was not set. Key, payload and header values are arbitrary
// bytes.
struct Message {
  message::Id id_hash{};
  std::int64_t scope = 0;
  std::string_view id;
  std::string_view type;
  std::int32_t version = 1;
  std::chrono::sys_time<std::chrono::microseconds> occurred_at;
  message::TextFields fields;
  message::NullableBytes key;
  message::NullableBytes payload;
  std::span<const message::Header> headers;
  std::optional<Defect> defect;
};

// Parses one topic's records into messages. It accepts every record. Not thread-safe.
class Reader {
 public:
  Reader(std::string_view topic, const config::TopicSettings& settings);
  Reader(Reader&&) noexcept;
  Reader& operator=(Reader&&) noexcept;
  ~Reader();

  // The message's views point into `record`'s memory and into this reader, and are valid until the
  // next call. A structured CloudEvent is converted to its binary-mode equivalent.
  Message Read(const message::Record& record, const message::Origin& origin);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace sidepost::envelope
