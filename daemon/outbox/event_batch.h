#pragma once

// Inserts events into the outbox for a caller that has no transaction of its own.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "message/fields.h"
#include "message/record.h"
#include "postgres/connection.h"

namespace sidepost::outbox {

// The arguments of `sidepost.publish`, as views. An empty string or nullopt selects the default.
struct NewEvent {
  std::string_view type;
  message::NullableBytes payload;
  std::optional<std::string_view> key;
  message::NullableBytes key_bytes;
  std::string_view id;
  std::string_view topic;
  std::vector<std::pair<std::string_view, std::string_view>> headers;
  std::optional<int> version;
  std::optional<Timestamp> occurred_at;
  std::optional<Timestamp> deliver_at;
  bool is_tombstone = false;
  message::TextFields fields;  // Only those with is_in_api are stored.
};

// Runs `batch` and then inserts `events` in order, in one transaction. Returns the events' ids.
// Fails with kInvalid if the outbox rejects an event.
Result<std::vector<std::string>> InsertEvents(postgres::Connection& database,
                                              std::span<const NewEvent> events,
                                              postgres::Batch batch);

// Whether `error`, from InsertEvents(), means that an event's id is already in the outbox.
bool IsDuplicateIdError(const Error& error);

struct InvalidEvent {
  std::size_t index = 0;
  Error error;
};

// Finds the first of `events` that the outbox rejects with kInvalid, by binary search with inserts
// that are rolled back. Returns nullopt if there is none, or if Postgres fails for another reason.
std::optional<InvalidEvent> FindFirstInvalidEvent(postgres::Connection& database,
                                                  std::span<const NewEvent> events);

}  // namespace sidepost::outbox
