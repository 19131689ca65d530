#include "relay/read.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <memory_resource>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "message/fields.h"
#include "message/time_range.h"
#include "postgres/batch.h"
#include "postgres/rows.h"
#include "relay/read.sql.h"
#include "telemetry/log.h"

namespace sidepost::relay {
namespace {

// Headers are smaller in a record than as JSON, so a row is certain to be too large only if it
// exceeds max_message_bytes by this much.
constexpr std::size_t kJsonAllowanceBytes = 64 << 10;

// Release 0.1.0 stored times that no header can represent.
void ReplaceInvalidTime(OutboxEntry& entry) {
  telemetry::LogWarning(
      "an event for topic {} has an occurred_at outside the years 1 to 9999; it is sent with its "
      "commit time instead",
      entry.topic);
  entry.event.occurred_at = entry.committed_at;
}

// Decodes an entry from a row with kRelayEntryColumns and a row with kRelayEventColumns.
class EntryDecoder {
 public:
  EntryDecoder(const postgres::Rows& entries, const postgres::Rows& events)
      : id_(entries.GetColumn("id")),
        position_(entries.GetColumn("position")),
        committed_at_(entries.GetColumn("committed_at")),
        bytes_(entries.GetColumn("bytes")),
        topic_(entries.GetColumn("topic")),
        attempts_(entries.GetColumn("attempts")),
        is_held_(entries.GetColumn("is_held")),
        type_(events.GetColumn("type")),
        version_(events.GetColumn("version")),
        key_(events.GetColumn("key")),
        key_bytes_(events.GetColumn("key_bytes")),
        payload_(events.GetColumn("payload")),
        payload_bytes_(events.GetColumn("payload_bytes")),
        occurred_at_(events.GetColumn("occurred_at")),
        headers_(events.GetColumn("headers")) {
    for (std::size_t i = 0; i < message::kTextFieldCount; ++i) {
      text_fields_[i] = events.GetColumn(message::kTextFields[i].name);
    }
  }

  void DecodeEntry(postgres::Row entry_row, postgres::Row event_row, OutboxEntry& entry) const {
    entry.position = entry_row.GetInt(position_);
    entry.committed_at = entry_row.Get<Timestamp>(committed_at_);
    entry.bytes = static_cast<std::size_t>(entry_row.GetInt(bytes_));
    entry.topic = entry_row.GetText(topic_);
    entry.failed_attempts = entry_row.Get<int>(attempts_);
    entry.is_held = entry_row.GetBool(is_held_);

    const auto type = event_row.GetRaw(type_);
    const auto text_payload = event_row.GetRaw(payload_);
    entry.has_event = type.has_value();
    envelope::Event& event = entry.event;
    event.id = entry_row.Get<message::Id>(id_);
    event.type = type.value_or("");
    event.version = event_row.GetOptional<std::int32_t>(version_).value_or(1);
    event.key = event_row.GetRaw(key_);
    if (!event.key) event.key = event_row.GetRaw(key_bytes_);
    event.payload = text_payload ? text_payload : event_row.GetRaw(payload_bytes_);
    event.occurred_at = event_row.Get<Timestamp>(occurred_at_);
    if (!message::IsValidTime(event.occurred_at)) ReplaceInvalidTime(entry);
    event.headers_json = event_row.GetText(headers_);
    for (std::size_t i = 0; i < message::kTextFieldCount; ++i) {
      event.fields.*message::kTextFields[i].member = event_row.GetText(text_fields_[i]);
    }
  }

 private:
  postgres::Column id_, position_, committed_at_, bytes_, topic_, attempts_, is_held_;
  postgres::Column type_, version_, key_, key_bytes_, payload_, payload_bytes_, occurred_at_,
      headers_;
  std::array<postgres::Column, message::kTextFieldCount> text_fields_{};
};

EntryBatch DecodeReadById(const postgres::Rows& rows) {
  const EntryDecoder decoder(rows, rows);
  EntryBatch batch{.entries = {}, .storage = std::make_shared<postgres::Rows>(rows)};
  batch.entries.reserve(rows.size());
  for (const postgres::Row& row : rows) decoder.DecodeEntry(row, row, batch.entries.emplace_back());
  return batch;
}

// Returns nothing if an entry's event is missing from `events`: it is large, deleted or moved.
std::optional<EntryBatch> DecodeReadByCtid(const postgres::Rows& entries,
                                           const postgres::Rows& events) {
  const postgres::Column entry_id = entries.GetColumn("id");
  const postgres::Column event_id = events.GetColumn("id");
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_map<std::string_view, postgres::Row> events_by_id(events.size(), &arena);
  for (const postgres::Row& event : events) events_by_id.emplace(event.GetText(event_id), event);

  const EntryDecoder decoder(entries, events);
  EntryBatch batch{
      .entries = {},
      .storage = std::make_shared<std::pair<postgres::Rows, postgres::Rows>>(entries, events)};
  batch.entries.reserve(entries.size());
  for (const postgres::Row& entry : entries) {
    const auto found = events_by_id.find(entry.GetText(entry_id));
    if (found == events_by_id.end()) return std::nullopt;
    decoder.DecodeEntry(entry, found->second, batch.entries.emplace_back());
  }
  return batch;
}

std::string SubstituteTextFields(std::string_view text) {
  return fmt::format(fmt::runtime(text), fmt::arg("text_fields", message::FormatFieldList()));
}

// Binds the three parameters that every statement of read.sql starts with.
postgres::Statement BuildReadStatement(std::string_view text, std::size_t row_limit,
                                       std::size_t byte_limit, std::size_t max_row_bytes) {
  return postgres::Statement(text, static_cast<std::int64_t>(row_limit),
                             static_cast<std::int64_t>(byte_limit),
                             static_cast<std::int64_t>(max_row_bytes));
}

postgres::Statement BuildConditionsStatement(const ReadContext& context,
                                             const ReadWatermark& watermark) {
  return postgres::Statement(sql::kCheckReadConditions, context.epoch, watermark.position,
                             watermark.committed_at);
}

}  // namespace

void BindRanges(std::span<const PositionRange> ranges, std::optional<LogPosition> unbounded_end,
                postgres::Statement& statement) {
  postgres::Array<LogPosition> lows;
  postgres::Array<LogPosition> highs;
  for (const auto& [low, high] : ranges) {
    lows.Add(low);
    highs.AddOptional(high == kUnboundedPosition ? unbounded_end : high);
  }
  statement.Bind(std::move(lows));
  statement.Bind(std::move(highs));
}

// A read by ctid costs Postgres about half as much as a read by id, which probes the outbox's index
// for each entry and sums the entries' sizes.
Result<LogReadResult> ReadLogEntries(const ReadContext& context, const command::ReadLog& read,
                                     const std::function<void()>& while_waiting) {
  static const std::string kReadById = SubstituteTextFields(sql::kReadLogById);
  static const std::string kReadEventsByCtid = SubstituteTextFields(sql::kReadLogEventsByCtid);

  postgres::Batch batch;
  const auto add_read = [&](std::string_view text) {
    postgres::Statement statement = BuildReadStatement(
        text, read.row_limit, read.byte_limit,
        read.is_by_ctid ? kMaxCtidRowBytes : context.max_message_bytes + kJsonAllowanceBytes);
    BindRanges(read.ranges, kUnboundedPosition, statement);
    return batch.Add(std::move(statement));
  };
  const auto entries = read.is_by_ctid ? add_read(sql::kReadLogEntries) : add_read(kReadById);
  const auto events = read.is_by_ctid ? add_read(kReadEventsByCtid) : entries;
  const auto conditions = batch.Add(BuildConditionsStatement(context, read.watermark));
  const postgres::BatchResults results = SP_TRY(context.database.RunBatch(batch, while_waiting));

  const postgres::Row row = results[conditions].front();
  LogReadResult result{.batch = read.is_by_ctid
                                    ? DecodeReadByCtid(results[entries], results[events])
                                    : DecodeReadById(results[entries]),
                       .snapshot_xmin = row.GetInt("snapshot_xmin"),
                       .is_paused = row.GetBool("outbox_paused"),
                       .is_sequence_reset = row.GetBool("is_sequence_reset")};
  if (result.batch && !std::ranges::is_sorted(result.batch->entries, {}, &OutboxEntry::position)) {
    return MakeError(ErrorKind::kInternal, "a read of outbox_log was not sorted by position");
  }
  return result;
}

Result<ParkedReadResult> ReadParkedEntries(const ReadContext& context,
                                           const command::ReadParked& read) {
  static const std::string kReadById = SubstituteTextFields(sql::kReadParkedById);
  postgres::Statement statement = BuildReadStatement(
      kReadById, read.row_limit, read.byte_limit, context.max_message_bytes + kJsonAllowanceBytes);
  statement.Bind(read.topic);
  statement.Bind(read.after);

  postgres::Batch batch;
  const auto entries = batch.Add(std::move(statement));
  const auto conditions = batch.Add(BuildConditionsStatement(context, {}));
  const postgres::BatchResults results = SP_TRY(context.database.RunBatch(batch));
  return ParkedReadResult{.batch = DecodeReadById(results[entries]),
                          .is_paused = results[conditions].front().GetBool("outbox_paused")};
}

}  // namespace sidepost::relay
