#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string_view>

#include "config/topology.h"
#include "message/fields.h"
#include "message/identity.h"
#include "message/record.h"

namespace sidepost::envelope {

// An outbox row. An empty view means that the column is not set.
struct Event {
  message::Id id{};
  std::string_view type;
  std::int32_t version = 1;
  message::NullableBytes key;
  message::NullableBytes payload;  // Null is a tombstone.
  std::chrono::sys_time<std::chrono::microseconds> occurred_at;
  message::TextFields fields;
  // The row's custom headers, as the text of a JSON object. A string is sent as its content, null
  // as a null header, and any other value as JSON. They cannot override a header derived from a
  // column.
  std::string_view headers_json;
};

// Serializes events as records of one topic's format. It does not allocate once its buffers have
// grown. Not thread-safe.
class Writer {
 public:
  // `service` becomes the source of CloudEvents.
  Writer(const config::TopicSettings& settings, std::string_view service);
  Writer(Writer&&) noexcept;
  Writer& operator=(Writer&&) noexcept;
  ~Writer();

  // The record's key is never null. Its views point into `event`'s memory and into this writer, and
  // are valid until the next call.
  message::Record Write(const Event& event);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace sidepost::envelope
