#include "actions/erase_request.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <limits>
#include <set>
#include <utility>

#include "operations/format.h"
#include "operations/limits.h"
#include "operations/proto_fields.h"

namespace sidepost::actions {
namespace {

constexpr std::size_t kKeysPerTarget = 250;

bool IsAlphanumericAt(std::string_view text, std::size_t index) {
  return index < text.size() && std::isalnum(static_cast<unsigned char>(text[index])) != 0;
}

// With several keys, only whole words match: short keys would otherwise occur in every word.
std::string RedactText(std::string_view text, const std::vector<std::string_view>& keys) {
  std::vector<bool> is_redacted(text.size());
  for (const std::string_view key : keys) {
    for (auto begin = text.find(key); begin != std::string_view::npos;
         begin = text.find(key, begin + 1)) {
      const std::size_t end = begin + key.size();
      const bool is_inside_word =
          (begin > 0 && IsAlphanumericAt(text, begin - 1)) || IsAlphanumericAt(text, end);
      if (keys.size() > 1 && is_inside_word) continue;
      for (std::size_t index = begin; index < end; ++index) is_redacted[index] = true;
    }
  }
  std::string redacted;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (!is_redacted[index]) {
      redacted += text[index];
    } else if (index == 0 || !is_redacted[index - 1]) {
      redacted += kRedactedKey;
    }
  }
  return redacted;
}

}  // namespace

postgres::Statement EraseTarget::BuildStatement(std::string_view sql,
                                                std::optional<std::int32_t> row_limit,
                                                std::optional<std::int64_t> before_seq) const {
  postgres::Array<postgres::Bytes> key_bytes;
  postgres::Array<std::string_view> key_texts;
  for (const std::string& key : keys) {
    key_bytes.Add({key});
    operations::IsText(key) ? key_texts.Add(key) : key_texts.AddNull();
  }
  return filter.BuildStatement(sql, std::move(key_bytes), std::move(key_texts), row_limit,
                               before_seq.value_or(std::numeric_limits<std::int64_t>::max()));
}

Result<std::vector<EraseTarget>> ParseEraseTargets(const v1::EraseRequest& request) {
  const auto filter = SP_TRY(operations::Filter::Parse(
      request.filter(), "erase",
      {"direction", "handler", "type", "reason", "correlation_id", "topic", "from", "to"}));
  const bool has_id = !request.filter().id().empty();
  const auto selectors = {has_id, !request.filter().key().empty(), !request.keys().empty()};
  if (std::ranges::count(selectors, true) != 1) {
    return MakeError(ErrorKind::kInvalid,
                     "erase needs either a key or an id, or a list of keys instead of both");
  }
  if (has_id) return std::vector<EraseTarget>{{.filter = filter, .keys = {}}};
  if (request.keys_size() > kMaxErasedKeys) {
    return MakeError(ErrorKind::kInvalid,
                     "erase was given {} keys, but takes at most {}; split the list",
                     request.keys_size(), kMaxErasedKeys);
  }

  std::set<std::string> keys;
  for (int index = 0; const std::string_view key : ListRequestedKeys(request)) {
    const std::string field_name = fmt::format("keys[{}]", index++);
    if (key.empty()) return MakeError(ErrorKind::kInvalid, "{} is empty", field_name);
    SP_TRY(operations::ValidateText(field_name, key, operations::kMaxFilterBytes));
    keys.insert(operations::DecodeTextOrHex(key));
  }
  std::vector<EraseTarget> targets;
  for (const std::string& key : keys) {
    if (targets.empty() || targets.back().keys.size() == kKeysPerTarget) {
      targets.push_back({.filter = filter, .keys = {}});
    }
    targets.back().keys.push_back(key);
  }
  return targets;
}

std::vector<std::string_view> ListRequestedKeys(const v1::EraseRequest& request) {
  if (!request.filter().key().empty()) return {request.filter().key()};
  return {request.keys().begin(), request.keys().end()};
}

v1::EraseRequest RedactKeys(const v1::EraseRequest& request) {
  v1::EraseRequest redacted = request;
  redacted.mutable_intent()->set_why(
      RedactText(request.intent().why(), ListRequestedKeys(request)));
  if (!request.filter().key().empty()) {
    redacted.mutable_filter()->set_key(std::string(kRedactedKey));
  }
  if (!request.keys().empty()) {
    redacted.clear_keys();
    redacted.add_keys(
        fmt::format("[{}]", operations::FormatCount(request.keys_size(), "erased key")));
  }
  return redacted;
}

}  // namespace sidepost::actions
