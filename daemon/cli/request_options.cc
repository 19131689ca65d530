#include "cli/request_options.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/text.h"
#include "operations/proto_fields.h"

namespace sidepost::cli {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 10> kFilterHelp{{
    {"direction", "outbox or inbox"},
    {"handler", "A handler's name"},
    {"type", "An event type"},
    {"reason", "A dead letter's reason, such as RETRY_EXHAUSTED"},
    {"id", "An event id; a UUID with or without dashes"},
    {"key", "A key; write one that is not text as hex:00ff"},
    {"correlation_id", "A correlation id"},
    {"topic", "A topic"},
    {"from", "At or after this time: 2027-01-31T09:00Z, or 2h for two hours ago"},
    {"to", "Before this time"},
}};

}  // namespace

Result<Timestamp> ParseTimeOption(std::string_view option, std::string_view text) {
  const std::string normalized = ToLowercase(TrimWhitespace(text));
  if (normalized == "now") return GetWallTime();
  std::string_view duration_text = normalized;
  if (duration_text.ends_with(" ago")) duration_text.remove_suffix(4);
  if (const Result<Duration> age = ParseDuration(duration_text); age && *age > Duration(0)) {
    return GetWallTime() - *age;
  }
  if (const Result<Timestamp> time = ParseTimestamp(text)) return time;
  return MakeError(ErrorKind::kInvalid,
                   "{}: \"{}\" is not a timestamp or a duration; write 2027-01-31, "
                   "2027-01-31T09:00:00Z, or 2h for two hours "
                   "ago",
                   option, ToPrintable(text, 100));
}

Result<std::uint32_t> ParsePositiveCount(std::string_view option,
                                         std::optional<std::int64_t> value) {
  if (value && *value < 1) {
    return MakeError(ErrorKind::kInvalid, "{} must be at least 1, not {}", option, *value);
  }
  return static_cast<std::uint32_t>(
      std::min<std::int64_t>(value.value_or(0), std::numeric_limits<std::uint32_t>::max()));
}

FilterOptions FilterOptions::AddAllExcept(Command& command,
                                          std::initializer_list<std::string_view> fields) {
  return {command, fields, false};
}

FilterOptions FilterOptions::AddOnly(Command& command,
                                     std::initializer_list<std::string_view> fields) {
  return {command, fields, true};
}

FilterOptions::FilterOptions(Command& command, std::initializer_list<std::string_view> fields,
                             bool include_listed) {
  for (const auto& [field, help] : kFilterHelp) {
    if ((std::ranges::find(fields, field) != fields.end()) != include_listed) continue;
    std::string name = std::string("--") + field;
    std::ranges::replace(name, '_', '-');
    options_.push_back({.field = field, .name = name, .value = &command.AddOption(name, help)});
  }
}

Status FilterOptions::ApplyTo(v1::Filter& filter) const {
  for (const auto& [field, name, value] : options_) {
    if (!*value) continue;
    const std::string& text = **value;
    if (text.empty())
      return MakeError(ErrorKind::kInvalid, "{} is empty; pass a value or omit the option", name);
    if (field == "from" || field == "to") {
      operations::SetTimestamp(SP_TRY(ParseTimeOption(name, text)),
                               field == "from" ? *filter.mutable_from() : *filter.mutable_to());
    } else {
      v1::Filter::GetReflection()->SetString(
          &filter, v1::Filter::descriptor()->FindFieldByName(field), text);
    }
  }
  return {};
}

PageOptions::PageOptions(Command& command)
    : limit_(&command.AddIntegerOption("--limit", "Rows per page (default 50, maximum 200)")),
      token_(&command.AddOption("--page", "The page token printed with the previous page")) {}

const bool& AddJsonFlag(Command& command) { return command.AddFlag("--json", "Print JSON"); }

const std::optional<std::int64_t>& AddMaxOption(Command& command) {
  return command.AddIntegerOption("--max", "The message limit (default 1000, maximum 10000)");
}

}  // namespace sidepost::cli
