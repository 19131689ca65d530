// The optional text fields of a message, described once. Each one is a text column of the outbox
// and of the inbox, and a Kafka header.
//
// To add a field: add its member to TextFields and its row to kTextFields; add the columns in a
// migration; add its size limit to outbox/publish.functions.sql; add it to the protos and to
// outbox/publish.api.sql as its flags say; and document it.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace sidepost::message {

// Size limit of a message's id and type, and the default limit of a text field.
inline constexpr std::size_t kMaxFieldBytes = 1024;

// The values of one message, as views. An empty view means that the field is not set.
struct TextFields {
  std::string_view correlation_id;
  std::string_view causation_id;
  std::string_view target_consumer;
  std::string_view traceparent;
  std::string_view tracestate;
  std::string_view baggage;

  bool operator==(const TextFields&) const = default;
};

struct TextField {
  std::string_view TextFields::* member;
  std::string_view name;  // Of the column, the proto field and the `sidepost.publish` parameter.

  // The header in the native format, and in every format that defines none of its own.
  std::string_view native_header;
  std::array<std::string_view, 2> cloudevents_headers{};  // Each non-empty one is written.
  std::string_view cap_header{};

  // The outbox rejects a longer value. Intake truncates one, but stores the whole header.
  std::size_t max_bytes = kMaxFieldBytes;

  // True if the field is in the protos (Event, Message and the reports' entries) and is a
  // parameter of `sidepost.publish`. Otherwise only an INSERT into the outbox sets it.
  bool is_in_api = true;
  bool is_erased = false;  // True if `sidepost erase` clears it.
};

inline constexpr auto kTextFields = std::to_array<TextField>({
    {.member = &TextFields::correlation_id,
     .name = "correlation_id",
     .native_header = "correlation-id",
     .cloudevents_headers = {"ce_correlationid"},
     .cap_header = "cap-corr-id",
     .is_erased = true},
    {.member = &TextFields::causation_id,
     .name = "causation_id",
     .native_header = "causation-id",
     .cloudevents_headers = {"ce_causationid"}},
    {.member = &TextFields::target_consumer,
     .name = "target_consumer",
     .native_header = "target-consumer"},
    // Tracing libraries read the W3C header, and CloudEvents SDKs read the `ce_` attribute.
    {.member = &TextFields::traceparent,
     .name = "traceparent",
     .native_header = "traceparent",
     .cloudevents_headers = {"traceparent", "ce_traceparent"}},
    {.member = &TextFields::tracestate,
     .name = "tracestate",
     .native_header = "tracestate",
     .cloudevents_headers = {"tracestate", "ce_tracestate"},
     .is_in_api = false,
     .is_erased = true},
    {.member = &TextFields::baggage,
     .name = "baggage",
     .native_header = "baggage",
     .max_bytes = 8192,
     .is_in_api = false,
     .is_erased = true},
});

inline constexpr std::size_t kTextFieldCount = kTextFields.size();
static_assert(sizeof(TextFields) == kTextFieldCount * sizeof(std::string_view),
              "each member of TextFields needs one row in kTextFields");

// Returns an SQL list: `pattern` once for each field, in the order of kTextFields, joined by ", ".
// With `flag`, only for the fields in which that flag is true. In `pattern`, `{name}` is the
// field's name and `{number}` counts the list's items from `first_number`.
//
//   FormatFieldList()                                         correlation_id, causation_id, ...
//   FormatFieldList("{name} = NULL", &TextField::is_erased)   correlation_id = NULL, ...
//   FormatFieldList("unnest(${number})", nullptr, 7)          unnest($7), unnest($8), ...
std::string FormatFieldList(std::string_view pattern = "{name}", bool TextField::* flag = nullptr,
                            int first_number = 1);

}  // namespace sidepost::message
