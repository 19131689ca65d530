#include "config/field.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "config/choice.h"

namespace sidepost::config {

void Field::AddError(std::string cause) const {
  const std::vector<ValidationError>& errors = context_->errors;
  if (errors.size() > kMaxValidationErrors) return;
  // Suppresses the error for an absent key if its section already has an error, or if a misspelling
  // of the key was reported.
  const std::string suggestion = fmt::format("did you mean {}?", key_);
  const bool is_redundant = std::ranges::any_of(errors, [&](const ValidationError& error) {
    if (error.key == path_) return error.line == line_;
    return !is_present() && (error.key.empty() || path_.starts_with(error.key + '.') ||
                             error.cause.ends_with(suggestion));
  });
  if (!is_redundant) context_->errors.push_back({line_, path_, std::move(cause)});
}

Field Field::RequireValue(std::string_view example) const {
  if (!is_present()) AddError(fmt::format("is required; add, for example, {}: {}", key_, example));
  return *this;
}

Field Field::FallBackToVariable(const char* name, std::string_view example) const {
  if (is_present()) return *this;
  if (std::getenv(name) == nullptr) {
    return RequireValue(fmt::format("{}, or set {}", example, name));
  }
  return CopyWithText(fmt::format("${{{}}}", name));
}

void Field::RejectUnknownKeys(std::initializer_list<std::string_view> known_keys) const {
  for (const Field& member : GetMembers()) {
    // As in Docker Compose files, top-level `x-` keys only define anchors.
    if (path_.empty() && member.key_.starts_with("x-")) continue;
    if (std::ranges::find(known_keys, member.key_) != known_keys.end()) continue;
    member.AddError("unknown key" + FormatAlternatives(member.key_, known_keys));
  }
}

Field Field::operator[](std::string_view key) const {
  if (!is_present()) return MakeChild(key, nullptr);
  const auto found = std::ranges::find(node_->children, key, &TreeNode::Child::key);
  return MakeChild(key, found == node_->children.end() ? nullptr : &*found);
}

std::vector<Field> Field::GetMembers(std::size_t max_count) const {
  std::vector<Field> members;
  if (!is_present() || node_->kind == TreeNode::Kind::kNull) return members;
  if (node_->kind != TreeNode::Kind::kMap) {
    AddError(
        node_->kind == TreeNode::Kind::kList
            ? "must be a mapping (`key: value` lines), not a list; remove the dashes or brackets"
            : "must be a mapping (`key: value` lines), each with a space after the colon");
    return members;
  }
  if (node_->children.size() > max_count) {
    AddError(fmt::format("exceeds the limit of {} entries", max_count));
    return members;
  }
  for (const TreeNode::Child& child : node_->children)
    members.push_back(MakeChild(child.key, &child));
  return members;
}

std::vector<Field> Field::GetItems() const {
  if (!is_present()) return {};
  if (node_->kind != TreeNode::Kind::kList) return {*this};
  if (node_->children.empty()) AddError("is an empty list; add an item or remove the key");
  std::vector<Field> items;
  for (const TreeNode::Child& child : node_->children) {
    Field& item = items.emplace_back(*this);
    item.node_ = child.value;
    item.line_ = child.line;
    item.path_ += fmt::format("[{}]", items.size() - 1);
  }
  return items;
}

std::optional<Setting> Field::ToSetting() const {
  if (!is_present()) return std::nullopt;
  if (node_->kind != TreeNode::Kind::kScalar) {
    AddError(node_->kind == TreeNode::Kind::kNull
                 ? "has no value; set one or remove the key"
                 : "must be a scalar; quote a value that starts with [ or {");
    return std::nullopt;
  }
  auto setting = RecordIfError(Setting::Parse(node_->text, directory()));
  return setting ? std::optional(*std::move(setting)) : std::nullopt;
}

std::optional<std::string> Field::ToText() const {
  const auto setting = ToSetting();
  if (!setting) return std::nullopt;
  const auto text = RecordIfError(setting->Read());
  return text ? std::optional<std::string>(TrimWhitespace(*text)) : std::nullopt;
}

Field Field::CopyWithText(std::string text) const {
  Field field = *this;
  field.node_ = std::make_shared<const TreeNode>(
      TreeNode{.kind = TreeNode::Kind::kScalar, .text = std::move(text)});
  return field;
}

Field Field::MakeChild(std::string_view key, const TreeNode::Child* child) const {
  Field field = *this;
  field.key_ = key;
  field.path_ = BuildChildPath(path_, key);
  field.node_ = child == nullptr ? nullptr : child->value;
  if (child != nullptr) field.line_ = child->line;
  return field;
}

}  // namespace sidepost::config
