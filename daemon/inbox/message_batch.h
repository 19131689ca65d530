#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/time.h"
#include "envelope/reader.h"
#include "message/fields.h"
#include "message/identity.h"
#include "postgres/rows.h"
#include "postgres/statement.h"

namespace sidepost::inbox {

// The messages of a batch that have equal topic, type and defect. They are routed once.
struct RoutingGroup {
  std::string topic;
  std::string type;
  std::uint64_t message_count = 0;

  // Set by MessageBatch::ApplyResult().
  std::uint64_t stored_count = 0;  // The other messages were duplicates.
  bool is_skipped = false;         // True if no handler matches the group.
  std::vector<std::string> dead_letter_handlers{};
  std::string dead_letter_reason{};
};

// The messages of one write to the inbox, encoded as the array arguments of store_messages().
class MessageBatch {
 public:
  // Copies `message`.
  void Add(std::string_view topic, const message::Origin& origin, const envelope::Message& message);

  [[nodiscard]] std::size_t size() const { return group_indexes_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] std::size_t bytes() const {
    return text_bytes_ + keys_.bytes() + header_lists_.bytes() + payloads_.bytes();
  }

  // Moves the columns into the statement that stores them, so call it once. The statement must
  // follow BuildAdvanceOffsetsStatement() in one transaction.
  postgres::Statement TakeStatement(const std::string& replica_id, bool expect_duplicates);

  // Copies that statement's result into groups(). Conflicting records move to groups of their own.
  void ApplyResult(const postgres::Rows& rows);

  [[nodiscard]] const std::vector<RoutingGroup>& groups() const { return groups_; }

 private:
  using TextArray = postgres::Array<std::string_view>;
  using BytesArray = postgres::Array<postgres::Bytes>;

  // Calls `visit(parameter_name, array)` for each array parameter of store_messages().
  template <typename Visitor>
  void VisitColumns(Visitor visit);
  static std::string BuildStatementText();

  // Returns the 1-based index of the message's group.
  std::int32_t AddToGroup(std::string_view topic, const envelope::Message& message);
  void AddText(TextArray& column, std::string_view text);

  std::vector<RoutingGroup> groups_;
  // Keyed by topic, type and defect error.
  std::map<std::tuple<std::string, std::string, std::string>, std::int32_t, std::less<>>
      group_index_by_key_;
  std::string encoded_headers_;
  std::size_t text_bytes_ = 0;

  TextArray group_topics_, group_types_, group_defects_, group_errors_;
  postgres::Array<std::int32_t> group_indexes_, partitions_, versions_;
  postgres::Array<std::int64_t> scopes_, offsets_;
  postgres::Array<postgres::Uuid> id_hashes_;
  postgres::Array<Timestamp> occurred_ats_;
  TextArray ids_;
  BytesArray keys_, header_lists_, payloads_;
  std::array<TextArray, message::kTextFieldCount> text_fields_;
};

}  // namespace sidepost::inbox
