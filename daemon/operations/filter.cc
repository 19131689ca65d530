#include "operations/filter.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "dead_letters/reasons.h"
#include "message/identity.h"
#include "operations/filter.sql.h"
#include "operations/limits.h"
#include "operations/proto_fields.h"

namespace sidepost::operations {
namespace {

constexpr std::size_t kMaxQuotedBytes = 100;

// Replaces `value` with the choice that it equals, ignoring case and `-` versus `_`.
Status NormalizeChoice(std::string_view field_name, std::string& value,
                       std::span<const std::string_view> choices) {
  if (value.empty()) return {};
  std::string normalized = ToLowercase(TrimWhitespace(value));
  std::ranges::replace(normalized, '-', '_');
  const auto choice = std::ranges::find(choices, normalized, ToLowercase);
  if (choice == choices.end()) {
    return MakeError(ErrorKind::kInvalid, "{} {} is not one of {}", field_name,
                     ToPrintable(value, kMaxQuotedBytes), fmt::join(choices, ", "));
  }
  value = *choice;
  return {};
}

bool IsUuid(std::string_view id) {
  std::string digits = ToLowercase(id);
  std::erase(digits, '-');
  return std::ranges::equal(digits, message::FormatHex(message::HashId(id)));
}

// For an id that is not text, inbox.id has \xNN escapes and inbox.id_hash hashes the raw bytes.
std::string UnescapeId(std::string_view id) {
  std::string bytes;
  for (std::string_view remaining = id; !remaining.empty();) {
    const auto byte = remaining.starts_with("\\x") && remaining.size() >= 4
                          ? ParseInteger<std::uint8_t>(remaining.substr(2, 2), 16)
                          : std::nullopt;
    bytes += byte ? static_cast<char>(*byte) : remaining.front();
    remaining.remove_prefix(byte ? 4 : 1);
  }
  return IsText(bytes) ? std::string(id) : bytes;
}

Result<bool> QueryExists(Session& session, const postgres::Statement& statement) {
  return SP_TRY(session.Run(statement)).front().GetBool("is_known");
}

}  // namespace

Result<Filter> Filter::Parse(const v1::Filter& fields, std::string_view operation_name,
                             std::initializer_list<std::string_view> unsupported_fields) {
  std::vector<const google::protobuf::FieldDescriptor*> set_fields;
  v1::Filter::GetReflection()->ListFields(fields, &set_fields);
  for (const auto* field : set_fields) {
    if (std::ranges::find(unsupported_fields, field->name()) != unsupported_fields.end()) {
      return MakeError(ErrorKind::kInvalid, "{} cannot filter by {}", operation_name,
                       field->name());
    }
    if (field->message_type() != nullptr) continue;
    SP_TRY(ValidateText(field->name(), v1::Filter::GetReflection()->GetString(fields, field),
                        kMaxFilterBytes));
  }
  const Timestamp from = SP_TRY(ValidateTimestamp("from", fields.from()));
  const Timestamp to = SP_TRY(ValidateTimestamp("to", fields.to()));
  if (fields.has_from() && fields.has_to() && from >= to) {
    return MakeError(ErrorKind::kInvalid, "from ({}) must be before to ({})", FormatTimestamp(from),
                     FormatTimestamp(to));
  }

  Filter filter;
  filter.fields_ = fields;
  SP_TRY(NormalizeChoice("direction", *filter.fields_.mutable_direction(),
                         std::array<std::string_view, 2>{"outbox", "inbox"}));
  SP_TRY(NormalizeChoice("reason", *filter.fields_.mutable_reason(),
                         dead_letters::kDeadLetterReasons));
  if (filter.fields_.direction() == "outbox" && !fields.handler().empty()) {
    return MakeError(ErrorKind::kInvalid,
                     "the outbox has no handlers; omit either direction=outbox or handler");
  }
  // A pasted UUID often has surrounding whitespace.
  if (const std::string_view id = TrimWhitespace(fields.id()); IsUuid(id)) {
    filter.fields_.set_id(std::string(id));
  }
  return filter;
}

Status Filter::ValidateReferences(Session& session) const {
  if (!fields_.handler().empty() &&
      !SP_TRY(QueryExists(session, BuildStatement(sql::kIsHandlerKnown)))) {
    SP_TRY(FindHandlerId(session, fields_.handler()));
  }
  const Status id_status = ValidateUnmatchedId();
  return id_status || SP_TRY(QueryExists(session, BuildStatement(sql::kIsIdKnown))) ? Status()
                                                                                    : id_status;
}

Status Filter::ValidateUnmatchedId() const {
  if (fields_.id().empty() || IsUuid(fields_.id())) return {};
  return MakeError(ErrorKind::kInvalid, "id {} is neither a UUID nor the id of a stored message",
                   ToPrintable(fields_.id(), kMaxQuotedBytes));
}

// The order is that of the @kFilter...@ fragments.
void Filter::BindFields(postgres::Statement& statement) const {
  const auto bind_if = [&](bool is_set, const auto& value) {
    statement.Bind(is_set ? std::optional(value) : std::nullopt);
  };
  const auto bind_text = [&](std::string_view value) { bind_if(!value.empty(), value); };
  const std::string key = DecodeTextOrHex(fields_.key());
  bind_text(fields_.direction());
  bind_text(fields_.handler());
  bind_text(fields_.type());
  bind_text(fields_.reason());
  bind_if(!fields_.id().empty(), message::HashId(UnescapeId(fields_.id())));
  bind_if(!key.empty(), postgres::Bytes{key});
  bind_text(fields_.correlation_id());
  bind_text(fields_.topic());
  bind_if(fields_.has_from(), ToTimestamp(fields_.from()));
  bind_if(fields_.has_to(), ToTimestamp(fields_.to()));
  bind_if(!key.empty() && IsText(key), key);
}

Result<std::int32_t> FindHandlerId(Session& session, const std::string& name) {
  const postgres::Rows handlers = SP_TRY(session.Query(sql::kListHandlers));
  std::vector<std::string_view> names;
  for (const postgres::Row& handler : handlers) {
    if (handler.GetText("name") == name) return handler.Get<std::int32_t>("id");
    names.push_back(handler.GetText("name"));
  }
  return MakeError(
      ErrorKind::kNotFound, "there is no handler {} (registered: {}){}",
      ToPrintable(name, kMaxQuotedBytes),
      names.empty() ? "none" : ToPrintable(fmt::to_string(fmt::join(names, ", ")), 1000),
      FormatSuggestion(name, names));
}

}  // namespace sidepost::operations
