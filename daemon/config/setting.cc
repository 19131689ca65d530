#include "config/setting.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "config/file.h"

namespace sidepost::config {
namespace {

constexpr int kMaxReferenceDepth = 8;
constexpr std::size_t kMaxReferences = 64;

// Returns the index of the `}` that closes a `${` immediately before `text`.
std::size_t FindClosingBrace(std::string_view text) {
  int depth = 1;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '{') ++depth;
    if (text[i] == '}' && --depth == 0) return i;
  }
  return std::string_view::npos;
}

bool IsVariableName(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char character) {
    return std::isalnum(character) != 0 || character == '_';
  });
}

// `echo` and editors append a newline to a secret, and a .env file with CRLF endings leaves a CR.
std::string_view StripLineEnding(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  if (text.ends_with('\r')) text.remove_suffix(1);
  return text;
}

}  // namespace

Result<Setting> Setting::Parse(std::string_view text, const std::filesystem::path& directory) {
  Setting setting;
  SP_TRY(setting.AppendText(text, directory, 0));
  return setting;
}

Status Setting::AppendText(std::string_view text, const std::filesystem::path& directory,
                           int depth) {
  if (depth > kMaxReferenceDepth) {
    return MakeError(ErrorKind::kInvalid, "${{...}} nesting exceeds the limit of {}",
                     kMaxReferenceDepth);
  }
  for (std::size_t reference_count = 0; reference_count <= kMaxReferences; ++reference_count) {
    const std::size_t start = text.find("${");
    const std::string_view literal = text.substr(0, start);
    if (!literal.empty()) parts_.push_back({.text = std::string(literal), .is_file = false});
    if (start == std::string_view::npos) return {};
    text.remove_prefix(start + 2);
    if (literal.ends_with('$')) {
      parts_.back().text += '{';
      continue;
    }
    const std::size_t end = FindClosingBrace(text);
    if (end == std::string_view::npos) {
      return MakeError(ErrorKind::kInvalid,
                       "a ${{ has no closing }}; for a literal ${{ write $${{");
    }
    SP_TRY(AppendReference(text.substr(0, end), directory, depth));
    text.remove_prefix(end + 1);
  }
  return MakeError(ErrorKind::kInvalid, "exceeds the limit of {} ${{...}} in one value",
                   kMaxReferences);
}

Status Setting::AppendReference(std::string_view body, const std::filesystem::path& directory,
                                int depth) {
  constexpr std::string_view kFilePrefix = "file:";
  if (body.starts_with(kFilePrefix)) {
    Setting path;
    SP_TRY(path.AppendText(body.substr(kFilePrefix.size()), directory, depth + 1));
    parts_.push_back({.text = directory / SP_TRY(path.Read()), .is_file = true});
    return {};
  }

  const std::size_t separator = body.find(":-");
  const std::string name(body.substr(0, separator));
  if (!IsVariableName(name)) {
    return MakeError(
        ErrorKind::kInvalid,
        "write ${{NAME}}, ${{NAME:-default}} or ${{file:/path}}; for a literal ${{ write "
        "$${{");
  }
  const char* const found = std::getenv(name.c_str());
  const std::string_view value = StripLineEnding(found == nullptr ? "" : found);
  if (value.empty() && separator != std::string_view::npos) {
    return AppendText(body.substr(separator + 2), directory, depth + 1);
  }
  if (found == nullptr) {
    return MakeError(ErrorKind::kInvalid,
                     "the environment variable {0} is not set; set it, or write ${{{0}:-default}}",
                     name);
  }
  parts_.push_back({.text = std::string(value), .is_file = false});
  return {};
}

Result<std::string> Setting::Read() const {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string value;
  for (const Part& part : parts_) {
    if (!part.is_file) {
      value += part.text;
      continue;
    }
    std::string bytes = SP_TRY(ReadFile(part.text));
    if (bytes.starts_with(kByteOrderMark)) bytes.erase(0, kByteOrderMark.size());
    value += StripLineEnding(bytes);
  }
  // C libraries would silently truncate the value at the NUL.
  if (value.contains('\0')) {
    return MakeError(ErrorKind::kInvalid,
                     "contains a NUL byte; if it comes from a file, save it as UTF-8");
  }
  return value;
}

}  // namespace sidepost::config
