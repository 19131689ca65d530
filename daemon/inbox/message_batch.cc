#include "inbox/message_batch.h"

#include <fmt/core.h>

#include <utility>

#include "dead_letters/reasons.h"
#include "inbox/store.sql.h"
#include "message/header_codec.h"

namespace sidepost::inbox {
namespace {

void AddNullableBytes(postgres::Array<postgres::Bytes>& column, message::NullableBytes bytes) {
  bytes ? column.Add({*bytes}) : column.AddNull();
}

void AddTextOrNull(postgres::Array<std::string_view>& column, std::string_view text) {
  text.empty() ? column.AddNull() : column.Add(text);
}

}  // namespace

void MessageBatch::Add(std::string_view topic, const message::Origin& origin,
                       const envelope::Message& message) {
  encoded_headers_.clear();
  message::EncodeHeaders(message.headers, encoded_headers_);

  AddText(ids_, message.id);
  for (std::size_t i = 0; i < message::kTextFieldCount; ++i) {
    AddText(text_fields_[i], message.fields.*message::kTextFields[i].member);
  }
  group_indexes_.Add(AddToGroup(topic, message));
  id_hashes_.Add(message.id_hash);
  scopes_.Add(message.scope);
  partitions_.Add(origin.partition);
  offsets_.Add(origin.offset);
  occurred_ats_.Add(message.occurred_at);
  versions_.Add(message.version);
  AddNullableBytes(keys_, message.key);
  AddNullableBytes(header_lists_, encoded_headers_);
  AddNullableBytes(payloads_, message.payload);
}

// Most text columns are NULL in every row, so a NULL is encoded only when a value follows it.
void MessageBatch::AddText(TextArray& column, std::string_view text) {
  if (text.empty()) return;
  while (column.size() < size()) column.AddNull();
  column.Add(text);
  text_bytes_ += text.size();
}

std::int32_t MessageBatch::AddToGroup(std::string_view topic, const envelope::Message& message) {
  const auto [reason, error] = message.defect.value_or(envelope::Defect{});
  const std::tuple key(topic, message.type, error);
  auto entry = group_index_by_key_.find(key);
  if (entry == group_index_by_key_.end()) {
    groups_.push_back({.topic = std::string(topic), .type = std::string(message.type)});
    group_topics_.Add(topic);
    AddTextOrNull(group_types_, message.type);
    AddTextOrNull(group_defects_, reason);
    AddTextOrNull(group_errors_, error);
    entry = group_index_by_key_.emplace(key, static_cast<std::int32_t>(groups_.size())).first;
  }
  ++groups_[static_cast<std::size_t>(entry->second - 1)].message_count;
  return entry->second;
}

template <typename Visitor>
void MessageBatch::VisitColumns(Visitor visit) {
  static const auto kTextFieldParameters = [] {
    std::array<std::string, message::kTextFieldCount> names;
    for (std::size_t i = 0; i < names.size(); ++i) {
      names[i] = fmt::format("{}_array", message::kTextFields[i].name);
    }
    return names;
  }();
  visit("group_topics", group_topics_);
  visit("group_types", group_types_);
  visit("group_defects", group_defects_);
  visit("group_errors", group_errors_);
  visit("group_indexes", group_indexes_);
  visit("id_hashes", id_hashes_);
  visit("scopes", scopes_);
  visit("partitions", partitions_);
  visit("offsets", offsets_);
  visit("occurred_ats", occurred_ats_);
  visit("versions", versions_);
  visit("ids", ids_);
  visit("keys", keys_);
  visit("header_lists", header_lists_);
  visit("payloads", payloads_);
  for (std::size_t i = 0; i < message::kTextFieldCount; ++i) {
    visit(kTextFieldParameters[i], text_fields_[i]);
  }
}

std::string MessageBatch::BuildStatementText() {
  std::string arguments;
  int parameter_number = 3;
  MessageBatch().VisitColumns([&](std::string_view name, const auto& /*column*/) {
    arguments += fmt::format("{}{} => ${}", arguments.empty() ? "" : ", ", name, parameter_number);
    ++parameter_number;
  });
  return fmt::format(sql::kStoreMessages, arguments);
}

postgres::Statement MessageBatch::TakeStatement(const std::string& replica_id,
                                                bool expect_duplicates) {
  static const std::string kStatementText = BuildStatementText();
  postgres::Statement statement(kStatementText, replica_id, expect_duplicates);
  VisitColumns([&](std::string_view /*name*/, auto& column) { statement.Bind(std::move(column)); });
  return statement;
}

void MessageBatch::ApplyResult(const postgres::Rows& rows) {
  const postgres::Column group_index = rows.GetColumn("group_index");
  const postgres::Column stored_count = rows.GetColumn("stored_count");
  const postgres::Column is_skipped = rows.GetColumn("is_skipped");
  const postgres::Column handlers = rows.GetColumn("dead_letter_handlers");
  const postgres::Column reason = rows.GetColumn("dead_letter_reason");
  for (const postgres::Row row : rows) {
    auto index = static_cast<std::size_t>(row.GetInt(group_index) - 1);
    const auto message_count = static_cast<std::uint64_t>(row.GetInt(stored_count));
    if (row.GetText(reason) == dead_letters::kIdConflict) {
      RoutingGroup& original = groups_.at(index);
      original.message_count -= message_count;
      index = groups_.size();
      groups_.push_back(
          {.topic = original.topic, .type = original.type, .message_count = message_count});
    }
    RoutingGroup& group = groups_.at(index);
    group.stored_count = message_count;
    group.is_skipped = row.GetBool(is_skipped);
    group.dead_letter_handlers = row.GetVector<std::string>(handlers);
    group.dead_letter_reason = row.GetText(reason);
  }
}

}  // namespace sidepost::inbox
