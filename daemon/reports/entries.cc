#include "reports/entries.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "message/fields.h"
#include "message/header_codec.h"
#include "message/record.h"
#include "operations/proto_fields.h"
#include "reports/entries.sql.h"

namespace sidepost::reports {
namespace {

bool IsOutboxSource(EntrySource source) {
  return source == EntrySource::kOutbox || source == EntrySource::kOutboxCopy;
}

std::string_view GetEntrySqlTemplate(EntrySource source) {
  switch (source) {
    case EntrySource::kOutbox:
      return sql::kFindOutboxRows;
    case EntrySource::kOutboxCopy:
      return sql::kFindOutboxCopies;
    case EntrySource::kInbox:
      return sql::kFindInboxRows;
    case EntrySource::kInboxCopy:
      return sql::kFindInboxCopies;
  }
  std::unreachable();
}

std::string BuildEntrySql(const EntryQuery& query) {
  return fmt::format(
      fmt::runtime(GetEntrySqlTemplate(query.source)),
      fmt::arg("table", IsOutboxSource(query.source) ? "outbox" : "inbox"),
      fmt::arg("order", query.oldest_first ? "ASC" : "DESC"),
      fmt::arg("after", query.oldest_first ? ">" : "<"),
      fmt::arg("text_fields", message::FormatFieldList("{name}", &message::TextField::is_in_api)));
}

Status CopyContent(operations::Session& session, const postgres::Row& row, bool is_outbox,
                   v1::Entry& entry) {
  if (const auto payload = row.GetRaw("raw_payload")) {
    entry.set_payload_size(static_cast<std::uint32_t>(payload->size()));
    *(operations::IsText(*payload) ? entry.mutable_payload() : entry.mutable_payload_bytes()) =
        *payload;
  }
  const auto headers = row.GetRaw("raw_headers");
  if (!headers) return {};
  if (is_outbox) {
    operations::AppendRowsToProto(SP_TRY(session.Query(sql::kParseOutboxHeaders, *headers)),
                                  *entry.mutable_headers());
    return {};
  }
  for (const message::Header& header : message::DecodeHeaders(*headers)) {
    v1::HeaderText& header_text = *entry.add_headers();
    header_text.set_name(operations::EncodeTextOrHex(header.name));
    if (header.value) header_text.set_value(operations::EncodeTextOrHex(*header.value));
  }
  return {};
}

// Returns the state of the entry's least advanced handling.
std::string DeriveEntryState(const v1::Entry& entry, bool is_outbox) {
  for (const char* state : {"failing", "waiting", "delayed", "dead", "discarded", "finished"}) {
    const auto has_state = [&](const v1::Handling& handling) { return handling.state() == state; };
    if (std::ranges::any_of(entry.handlings(), has_state)) return state;
  }
  if (is_outbox) return "sent";
  return entry.handlings().empty() ? "skipped" : "replayed";
}

}  // namespace

Result<std::vector<FoundEntry>> FindEntries(operations::Session& session,
                                            const operations::Filter& filter,
                                            const EntryQuery& query) {
  const postgres::Rows rows = SP_TRY(session.Run(filter.BuildStatement(
      BuildEntrySql(query), query.after ? std::optional(query.after->sort_key) : std::nullopt,
      query.after.value_or(EntryCursor()).id_hash, query.limit, query.include_content,
      query.dead_letter_id)));
  std::vector<FoundEntry> entries;
  if (rows.empty()) return entries;

  const bool is_outbox = IsOutboxSource(query.source);
  postgres::Array<postgres::Uuid> id_hashes;
  postgres::Array<std::int64_t> seqs;
  postgres::Array<std::string> topics;
  postgres::Array<std::int64_t> scopes;
  for (const postgres::Row& row : rows) {
    auto& [entry, cursor] = entries.emplace_back();
    cursor = {.sort_key = row.GetInt("sort_key"), .id_hash = row.Get<postgres::Uuid>("id_hash")};
    entry.set_service(session.topology().service);
    operations::CopyRowToProto(row, entry);
    SP_TRY(CopyContent(session, row, is_outbox, entry));
    id_hashes.Add(cursor.id_hash);
    seqs.AddOptional(row.GetOptional<std::int64_t>("seq"));
    topics.Add(entry.topic());
    scopes.Add(row.GetInt("scope"));
  }
  const postgres::Rows handlings =
      SP_TRY(session.Query(sql::kListHandlings, std::move(id_hashes), std::move(seqs),
                           std::move(topics), std::move(scopes)));
  for (const postgres::Row& row : handlings) {
    v1::Entry& entry = entries[static_cast<std::size_t>(row.GetInt("entry_index"))].entry;
    operations::CopyRowToProto(row, *entry.add_handlings());
  }
  for (auto& [entry, cursor] : entries) {
    if (entry.state().empty()) entry.set_state(DeriveEntryState(entry, is_outbox));
  }
  return entries;
}

}  // namespace sidepost::reports
