#pragma once

// A YAML document tree. yaml-cpp's YAML::Node has no size limits, keeps duplicate keys and ignores
// the merge key `<<`.

#include <cstddef>
#include <cstdint>
#include <expected>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace sidepost::config {

inline constexpr std::size_t kMaxNestingDepth = 16;
inline constexpr std::size_t kMaxAliases = 1000;
inline constexpr std::size_t kMaxNodes = 100'000;  // After alias expansion.

struct TreeNode {
  enum class Kind : std::uint8_t { kNull, kScalar, kList, kMap };
  struct Child {
    std::string key;  // Empty in a list.
    int line = 0;
    std::shared_ptr<const TreeNode> value;
  };

  Kind kind = Kind::kNull;
  std::string text{};
  std::vector<Child> children{};
};

// `key` is the dotted path of the invalid setting, or empty for the whole document.
struct ValidationError {
  int line = 1;
  std::string key;
  std::string cause;
};

// Returns `parent.key` for error messages. `key` is truncated at the first ':', '=', '@' or space,
// because after a punctuation typo YAML can parse a password as part of a key.
std::string BuildChildPath(std::string_view parent, std::string_view key);

// Parses one document in UTF-8, UTF-16 or UTF-32. In the result, keys are unique and `<<` is
// merged.
std::expected<std::shared_ptr<const TreeNode>, ValidationError> ParseDocument(
    std::string_view text);

}  // namespace sidepost::config
