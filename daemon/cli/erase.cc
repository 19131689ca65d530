#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "actions/erase.h"
#include "actions/erase_request.h"
#include "base/text.h"
#include "cli/change.h"
#include "cli/commands.h"
#include "cli/request_options.h"
#include "config/file.h"
#include "operations/proto_fields.h"

namespace sidepost::cli {
namespace {

constexpr std::size_t kMaxKeysFileBytes = std::size_t{16} << 20U;
constexpr std::string_view kUtf8ByteOrderMark = "\xEF\xBB\xBF";

// Adds one key for each line that is not blank. A line ends with LF, CRLF or CR.
Status ReadKeysFile(const std::string& path, v1::EraseRequest& request) {
  const std::string content = SP_TRY(config::ReadFile(path, kMaxKeysFileBytes));
  std::string_view remaining = content;
  for (int line_number = 1; !remaining.empty(); ++line_number) {
    std::string_view line = remaining.substr(0, remaining.find_first_of("\r\n"));
    remaining.remove_prefix(line.size());
    remaining.remove_prefix(
        std::min<std::size_t>(remaining.size(), remaining.starts_with("\r\n") ? 2 : 1));
    // Concatenated files have a byte order mark on later lines too.
    if (line.starts_with(kUtf8ByteOrderMark)) line.remove_prefix(kUtf8ByteOrderMark.size());
    line = TrimWhitespace(line);
    if (!operations::IsText(line)) {
      return MakeError(ErrorKind::kInvalid,
                       "--keys-file: line {} is not UTF-8 text; save the file as UTF-8, not "
                       "UTF-16, and write a binary key as hex:00ff",
                       line_number);
    }
    if (!line.empty()) request.add_keys(std::string(line));
  }
  if (request.keys().empty()) {
    return MakeError(ErrorKind::kInvalid, "--keys-file: {} has no keys; write one on each line",
                     ToPrintable(path));
  }
  return {};
}

}  // namespace

void AddEraseCommand(Command& root) {
  Command command = root.AddSubcommand("erase", "Permanently erase the data of keys or an event");
  const auto filter = FilterOptions::AddOnly(command, {"key", "id"});
  const auto& keys_path = command.AddOption(
      "--keys-file",
      fmt::format("A UTF-8 file with one key on each line, at most {}", actions::kMaxErasedKeys));
  const auto& cancel_unfinished = command.AddFlag(
      "--cancel-unfinished", "Cancel the matching messages that are not yet sent or handled");
  command.SetFooter("It does not erase data in Kafka, backups or other services.");
  SetChangeAction(command, [&, filter](auto& session, auto& intent) -> Result<v1::ChangeResponse> {
    v1::EraseRequest request;
    SP_TRY(filter.ApplyTo(*request.mutable_filter()));
    if (keys_path) SP_TRY(ReadKeysFile(*keys_path, request));
    request.set_cancel_unfinished(cancel_unfinished);
    *request.mutable_intent() = intent;
    return actions::EraseMessages(session, request);
  });
}

}  // namespace sidepost::cli
