#include "operations/limits.h"

#include "base/text.h"
#include "operations/proto_fields.h"

namespace sidepost::operations {
namespace {

Result<std::int32_t> ResolveLimit(std::string_view field_name, std::uint32_t value,
                                  std::uint32_t default_value, std::uint32_t max_value) {
  if (value > max_value) {
    return MakeError(ErrorKind::kInvalid, "{} is {}, but must be at most {}", field_name, value,
                     max_value);
  }
  return static_cast<std::int32_t>(value == 0 ? default_value : value);
}

}  // namespace

Status ValidateText(std::string_view field_name, std::string_view value, std::size_t max_bytes) {
  if (value.size() > max_bytes) {
    return MakeError(ErrorKind::kInvalid, "{} has {} bytes, which exceeds the limit of {} bytes",
                     field_name, value.size(), max_bytes);
  }
  if (!IsText(value)) {
    return MakeError(ErrorKind::kInvalid, "{} must be UTF-8 without NUL", field_name);
  }
  return {};
}

Result<std::int32_t> ResolvePageSize(std::uint32_t limit) {
  return ResolveLimit("limit", limit, 50, 200);
}

Result<std::int32_t> ResolveChangeLimit(std::uint32_t max) {
  return ResolveLimit("max", max, 1000, 10'000);
}

Result<std::optional<std::int64_t>> ParsePageToken(std::string_view token) {
  const auto id = ParseInteger<std::int64_t>(token);
  if (!id && !token.empty()) return MakePageTokenError();
  return id;
}

std::unexpected<Error> MakePageTokenError() {
  return MakeError(ErrorKind::kInvalid,
                   "invalid page token; pass the next_page_token of this request's previous page");
}

}  // namespace sidepost::operations
