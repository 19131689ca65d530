#include "config/names.h"

#include "base/text.h"

namespace sidepost::config {
namespace {

Result<std::string> ParseRestrictedName(std::string_view name, std::size_t max_bytes) {
  if (!HasOnlyTopicCharacters(name) || name == "." || name == "..") {
    return MakeError(ErrorKind::kInvalid,
                     "use only letters, digits, '.', '_' and '-' in this name");
  }
  if (name.size() > max_bytes) {
    return MakeError(ErrorKind::kInvalid, "exceeds the limit of {} characters", max_bytes);
  }
  return std::string(name);
}

}  // namespace

bool HasOnlyTopicCharacters(std::string_view name) {
  return !name.empty() && name.find_first_not_of(kTopicCharacters) == std::string_view::npos;
}

Result<std::string> ParseTopicName(std::string_view name) { return ParseRestrictedName(name, 249); }

Result<std::string> ParseServiceOrHandlerName(std::string_view name) {
  return ParseRestrictedName(name, 128);
}

Result<std::string> ParseSchemaName(std::string_view name) {
  if (!HasOnlyTopicCharacters(name) || name.contains('.') ||
      name.find_first_of("0123456789-") == 0 || name.starts_with("pg_")) {
    return MakeError(
        ErrorKind::kInvalid,
        "use only letters, digits, '_' and '-', and start with a letter, but not with pg_");
  }
  return ParseRestrictedName(name, 48);
}

Result<std::string> ParseExternalName(std::string_view name) {
  constexpr std::size_t kMaxBytes = 255;
  if (name.empty() || ToPrintable(name) != name) {
    return MakeError(
        ErrorKind::kInvalid,
        "must be text without control characters; check that the file is encoded in UTF-8");
  }
  if (name.size() > kMaxBytes) {
    return MakeError(ErrorKind::kInvalid, "exceeds the limit of {} bytes", kMaxBytes);
  }
  return std::string(name);
}

}  // namespace sidepost::config
