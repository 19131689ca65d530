#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace sidepost::operations {

// Protobuf's JSON mapping, with the field names of admin.proto. The report form is indented and
// includes fields with default values; the compact form has no whitespace and omits them.
std::string ToReportJson(const google::protobuf::Message& message);
std::string ToCompactJson(const google::protobuf::Message& message);

// An unknown field is an error.
Status ParseJson(std::string_view json, google::protobuf::Message& message);

}  // namespace sidepost::operations
