#include "reports/show.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/text.h"
#include "reports/entries.h"

namespace sidepost::reports {
namespace {

// Limits the topics and the conflicting records that are shown for one id.
constexpr std::int32_t kMaxEntriesPerSource = 20;

// Truncates text at a character boundary. A `max_bytes` of 0 means no limit.
void TruncatePayload(v1::Entry& entry, std::size_t max_bytes) {
  if (max_bytes == 0 || entry.payload_size() <= max_bytes) return;
  if (entry.has_payload_bytes()) return entry.mutable_payload_bytes()->resize(max_bytes);
  const auto is_continuation_byte = [](char byte) { return (byte & 0xC0) == 0x80; };
  while (is_continuation_byte(entry.payload()[max_bytes])) --max_bytes;
  entry.mutable_payload()->resize(max_bytes);
}

}  // namespace

Result<v1::ShowResponse> ShowEntries(operations::Session& session, const v1::ShowRequest& request) {
  const bool has_id = !request.id().empty();
  if (has_id == (request.dead_letter() != 0)) {
    return MakeError(ErrorKind::kInvalid,
                     "show needs either an event id or a dead letter's number");
  }
  v1::Filter fields;
  fields.set_id(request.id());
  const auto filter = SP_TRY(operations::Filter::Parse(fields, "show"));
  EntryQuery query{.limit = kMaxEntriesPerSource, .include_content = true};
  if (!has_id) query.dead_letter_id = request.dead_letter();

  v1::ShowResponse response;
  SP_TRY(session.RunTransaction([&]() -> Status {
    for (const EntrySource source : kEntrySources) {
      query.source = source;
      for (auto& [entry, cursor] : SP_TRY(FindEntries(session, filter, query))) {
        TruncatePayload(entry, request.max_payload_bytes());
        *response.add_entries() = std::move(entry);
      }
    }
    return {};
  }));
  if (!response.entries().empty()) return response;
  if (!has_id) {
    return MakeError(ErrorKind::kNotFound, "there is no dead letter {}", request.dead_letter());
  }
  SP_TRY(filter.ValidateUnmatchedId());
  return MakeError(ErrorKind::kNotFound, "service {} has no event with the id {}",
                   session.topology().service, ToPrintable(request.id()));
}

}  // namespace sidepost::reports
