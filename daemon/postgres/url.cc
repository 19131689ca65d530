#include "postgres/url.h"

#include <libpq-fe.h>

#include <string_view>

#include "base/handle.h"

namespace sidepost::postgres {
namespace {

// An unescaped @ or / in a password makes libpq parse the rest of it as the host or the port.
bool IsValidOption(std::string_view keyword, std::string_view value) {
  if (keyword == "host") return value.starts_with('/') || value.find('@', 1) == value.npos;
  return keyword != "port" || value.find_first_not_of("0123456789,") == value.npos;
}

}  // namespace

Status CheckUrl(const std::string& url) {
  const Handle<PQconninfoOption, PQconninfoFree> options(PQconninfoParse(url.c_str(), nullptr));
  bool is_valid = options != nullptr;
  for (const auto* option = options.get(); is_valid && option->keyword != nullptr; ++option) {
    is_valid = option->val == nullptr || IsValidOption(option->keyword, option->val);
  }
  if (is_valid) return {};
  return MakeError(
      ErrorKind::kInvalid,
      "not a libpq connection string; write postgresql://user:password@host:5432/database "
      "(with libpq's parameters only, and special characters percent-encoded) or "
      "host=... dbname=... user=...");
}

}  // namespace sidepost::postgres
