#include "operations/json.h"

#include <google/protobuf/util/json_util.h>

#include <cstdlib>

#include "base/text.h"

namespace sidepost::operations {
namespace {

std::string SerializeJson(const google::protobuf::Message& message, bool is_report) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  options.add_whitespace = is_report;
  options.always_print_primitive_fields = is_report;
  std::string json;
  // Only an out-of-range timestamp fails, which SetTimestamp() and ValidateTimestamp() prevent.
  if (!google::protobuf::util::MessageToJsonString(message, &json, options).ok()) std::abort();
  return json;
}

}  // namespace

std::string ToReportJson(const google::protobuf::Message& message) {
  return SerializeJson(message, true);
}

std::string ToCompactJson(const google::protobuf::Message& message) {
  return SerializeJson(message, false);
}

Status ParseJson(std::string_view json, google::protobuf::Message& message) {
  const auto status = google::protobuf::util::JsonStringToMessage(std::string(json), &message);
  if (status.ok()) return {};
  return MakeError(ErrorKind::kInvalid, "invalid request JSON: {}",
                   ToPrintable(status.message().ToString(), 200));
}

}  // namespace sidepost::operations
