#pragma once

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "config/document.h"
#include "config/setting.h"

namespace sidepost::config {

// One extra error is recorded, to detect that the list is truncated.
inline constexpr std::size_t kMaxValidationErrors = 20;

// The state shared by all Fields of one file.
struct ParseContext {
  std::filesystem::path directory;  // The base of relative paths.
  std::vector<ValidationError> errors;
};

// One key of the file, present or absent. An invalid value is recorded in the ParseContext and
// parsing continues, so that one run reports every error.
class Field {
 public:
  Field(std::shared_ptr<const TreeNode> root, ParseContext& context)
      : node_(std::move(root)), context_(&context) {}

  [[nodiscard]] bool is_present() const { return node_ != nullptr; }
  [[nodiscard]] bool is_scalar() const {
    return is_present() && node_->kind == TreeNode::Kind::kScalar;
  }
  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] const std::filesystem::path& directory() const { return context_->directory; }

  // Only the first error for a field is recorded.
  void AddError(std::string cause) const;

  // Records an error if the field is absent. The error suggests `example` as a value.
  [[nodiscard]] Field RequireValue(std::string_view example) const;

  // Returns this field or, if it is absent, one with the value of the environment variable `name`.
  // Records an error if that is unset too.
  [[nodiscard]] Field FallBackToVariable(const char* name, std::string_view example) const;

  // Returns a field with the same path and line whose value is key().
  [[nodiscard]] Field GetKeyAsField() const { return CopyWithText(key_); }

  // Mapping accessors. An absent or null field is an empty mapping.
  void RejectUnknownKeys(std::initializer_list<std::string_view> known_keys) const;
  Field operator[](std::string_view key) const;
  [[nodiscard]] std::vector<Field> GetMembers(std::size_t max_count = kMaxNodes) const;

  // List accessor. A scalar is treated as a list of one item.
  [[nodiscard]] std::vector<Field> GetItems() const;

  // Scalar accessors. Each returns std::nullopt if the field is absent or invalid.
  [[nodiscard]] std::optional<Setting> ToSetting() const;
  [[nodiscard]] std::optional<std::string> ToText() const;  // Expanded and trimmed.

  // Assigns `parse(text)`, which returns a Result, to `target`. Returns true if it was assigned.
  template <typename T, typename Parse>
  bool Read(T& target, const Parse& parse) const {
    const auto text = ToText();
    if (text && text->empty()) AddError("is empty; set a value or remove the key");
    if (!text || text->empty()) return false;
    auto value = RecordIfError(parse(*text));
    if (!value) return false;
    target = *std::move(value);
    return true;
  }

  // Records the error of `result`, if any, and returns `result`.
  template <typename T>
  Result<T> RecordIfError(Result<T> result) const {
    if (!result) AddError(result.error().message);
    return result;
  }

 private:
  [[nodiscard]] Field CopyWithText(std::string text) const;
  [[nodiscard]] Field MakeChild(std::string_view key, const TreeNode::Child* child) const;

  std::shared_ptr<const TreeNode> node_;
  ParseContext* context_;
  std::string key_;
  std::string path_;
  int line_ = 1;
};

}  // namespace sidepost::config
