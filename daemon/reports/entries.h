#pragma once

// Reads outbox rows, inbox rows and dead letters' row copies as Entry messages, for search and
// show.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/result.h"
#include "operations/filter.h"
#include "operations/session.h"
#include "postgres/wire.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::reports {

// Where an entry is read from. A dead letter's row copy replaces a row that retention has deleted.
enum class EntrySource : std::uint8_t { kOutbox, kOutboxCopy, kInbox, kInboxCopy };
inline constexpr std::array kEntrySources{EntrySource::kOutbox, EntrySource::kOutboxCopy,
                                          EntrySource::kInbox, EntrySource::kInboxCopy};

// A keyset pagination cursor within one EntrySource.
struct EntryCursor {
  std::int64_t sort_key = 0;
  postgres::Uuid id_hash{};
};

struct EntryQuery {
  EntrySource source = EntrySource::kOutbox;
  std::int32_t limit = 0;
  bool oldest_first = true;
  std::optional<EntryCursor> after{};
  bool include_content = false;  // The payload and the headers.
  // If set, only this dead letter's row copy matches, even if the original row still exists.
  std::optional<std::int64_t> dead_letter_id{};
};

struct FoundEntry {
  v1::Entry entry;
  EntryCursor cursor;
};

// Returns entries in cursor order, with `handlings` and `state` set. Call it inside a transaction.
Result<std::vector<FoundEntry>> FindEntries(operations::Session& session,
                                            const operations::Filter& filter,
                                            const EntryQuery& query);

}  // namespace sidepost::reports
