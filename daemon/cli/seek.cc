#include <utility>

#include "actions/seek.h"
#include "base/text.h"
#include "cli/change.h"
#include "cli/commands.h"
#include "cli/request_options.h"
#include "operations/proto_fields.h"

namespace sidepost::cli {
namespace {

Status ParseSeekTarget(std::string_view text, v1::SeekRequest& request) {
  const std::string normalized = ToLowercase(TrimWhitespace(text));
  if (normalized == "start" || normalized == "earliest") {
    request.set_start(true);
  } else if (normalized == "end" || normalized == "latest") {
    request.set_end(true);
  } else if (const auto offset = ParseInteger<std::int64_t>(normalized)) {
    request.set_offset(*offset);
  } else {
    operations::SetTimestamp(SP_TRY(ParseTimeOption("--to", text)), *request.mutable_time());
  }
  return {};
}

}  // namespace

void AddSeekCommand(Command& root) {
  Command command = root.AddSubcommand("seek", "Move the consumer offsets of a topic");
  const auto& topic = command.AddRequiredOption("topic,--topic", "A topic that a handler consumes");
  const auto& target = command.AddRequiredOption(
      "--to", "start, end, an offset, or a time (2027-01-31T09:00Z, or 2h)");
  const auto& partition = command.AddIntegerOption("--partition", "Seek only this partition");
  command.SetFooter(
      "Records that are still in the inbox are dropped as duplicates when read again;\n"
      "`replay --retained` delivers those.");
  SetChangeAction(command, [&](auto& session, auto& intent) -> Result<v1::ChangeResponse> {
    v1::SeekRequest request;
    request.set_topic(topic);
    SP_TRY(ParseSeekTarget(target, request));
    if (partition) {
      request.set_partition(std::in_range<std::int32_t>(*partition) ? static_cast<int>(*partition)
                                                                    : -1);
    }
    *request.mutable_intent() = intent;
    return actions::SeekTopic(session, request);
  });
}

}  // namespace sidepost::cli
