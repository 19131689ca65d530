#include "inbox/offsets.h"

#include <cstdint>
#include <string_view>

#include "inbox/offsets.sql.h"

namespace sidepost::inbox {
namespace {

template <typename T>
postgres::Array<T> ToUpdateArray(const OffsetUpdates& updates, T OffsetUpdate::* member) {
  postgres::Array<T> array;
  for (const OffsetUpdate& update : updates.partitions) array.Add(update.*member);
  return array;
}

// Binds $1 to $5, which AdvanceOffsets and DetectMovedOffset share.
postgres::Statement BindExpectedOffsets(std::string_view statement, const OffsetUpdates& updates) {
  return postgres::Statement(statement, updates.cluster_id,
                             ToUpdateArray(updates, &OffsetUpdate::topic),
                             ToUpdateArray(updates, &OffsetUpdate::topic_id),
                             ToUpdateArray(updates, &OffsetUpdate::partition),
                             ToUpdateArray(updates, &OffsetUpdate::expected_offset));
}

}  // namespace

Result<std::vector<OffsetRow>> LoadOffsets(postgres::Connection& database,
                                           const std::vector<std::string>& topics) {
  const postgres::Rows rows = SP_TRY(database.Query(sql::kLoadOffsets, topics));
  std::vector<OffsetRow> offsets;
  offsets.reserve(rows.size());
  for (const postgres::Row row : rows) {
    offsets.push_back({.cluster_id = row.Get<std::string>("cluster_id"),
                       .topic = row.Get<std::string>("topic"),
                       .topic_id = row.Get<std::string>("topic_id"),
                       .partition = row.Get<std::int32_t>("partition"),
                       .next_offset = row.GetInt("next_offset"),
                       .start_offset = row.GetInt("start_offset")});
  }
  return offsets;
}

Status InsertStartOffsets(postgres::Connection& database, const StartOffsets& start_offsets) {
  const auto& [cluster_id, topic, topic_id, partitions, offsets] = start_offsets;
  SP_TRY(
      database.Query(sql::kInsertStartOffsets, cluster_id, topic, topic_id, partitions, offsets));
  return {};
}

postgres::Statement BuildAdvanceOffsetsStatement(const OffsetUpdates& updates) {
  postgres::Statement statement = BindExpectedOffsets(sql::kAdvanceOffsets, updates);
  statement.Bind(ToUpdateArray(updates, &OffsetUpdate::next_offset));
  statement.Bind(ToUpdateArray(updates, &OffsetUpdate::ctid_hint));
  return statement;
}

std::vector<std::string> DecodeCtidHints(const postgres::Rows& rows) {
  const postgres::Column column = rows.GetColumn("ctid_hint");
  std::vector<std::string> ctid_hints;
  ctid_hints.reserve(rows.size());
  for (const postgres::Row row : rows) ctid_hints.emplace_back(row.GetText(column));
  return ctid_hints;
}

postgres::Statement BuildMovedOffsetQuery(const OffsetUpdates& updates) {
  return BindExpectedOffsets(sql::kDetectMovedOffset, updates);
}

}  // namespace sidepost::inbox
