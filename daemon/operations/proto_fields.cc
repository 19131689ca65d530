#include "operations/proto_fields.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <algorithm>
#include <cstdint>
#include <limits>

#include "base/text.h"

namespace sidepost::operations {
namespace {

namespace proto = google::protobuf;
using std::chrono::seconds;

constexpr std::string_view kHexPrefix = "hex:";
constexpr seconds kMinUnixSeconds{-62'135'596'800};
constexpr seconds kMaxUnixSeconds{253'402'300'799};

template <typename Field>
void SetSecondsAndNanos(Duration value, Field& field) {
  const auto whole_seconds = std::chrono::floor<seconds>(value);
  field.set_seconds(whole_seconds.count());
  field.set_nanos(
      static_cast<std::int32_t>(std::chrono::nanoseconds(value - whole_seconds).count()));
}

template <typename Field>
Duration GetSecondsAndNanos(const Field& field) {
  return seconds(field.seconds()) + Duration(field.nanos() / 1000);
}

void CopyColumnToField(const postgres::Row& row, postgres::Column column,
                       const proto::FieldDescriptor* field, proto::Message* message) {
  const proto::Reflection& reflection = *message->GetReflection();
  if (field->is_repeated() && field->message_type() == proto::Timestamp::descriptor()) {
    for (const auto time : row.GetVector<Timestamp>(column)) {
      SetTimestamp(time, dynamic_cast<proto::Timestamp&>(*reflection.AddMessage(message, field)));
    }
    return;
  }
  if (field->is_repeated()) {
    for (const auto text : row.GetVector<std::string_view>(column)) {
      reflection.AddString(message, field, EncodeTextOrHex(text));
    }
    return;
  }
  switch (field->type()) {
    case proto::FieldDescriptor::TYPE_STRING:
      return reflection.SetString(message, field, EncodeTextOrHex(row.GetText(column)));
    case proto::FieldDescriptor::TYPE_BOOL:
      return reflection.SetBool(message, field, row.GetBool(column));
    case proto::FieldDescriptor::TYPE_DOUBLE:
      return reflection.SetDouble(message, field, row.Get<double>(column));
    case proto::FieldDescriptor::TYPE_INT32:
      return reflection.SetInt32(message, field, row.Get<std::int32_t>(column));
    case proto::FieldDescriptor::TYPE_INT64:
      return reflection.SetInt64(message, field, row.GetInt(column));
    case proto::FieldDescriptor::TYPE_UINT32:
      return reflection.SetUInt32(
          message, field,
          static_cast<std::uint32_t>(std::min<std::int64_t>(
              row.GetInt(column), std::numeric_limits<std::uint32_t>::max())));
    default:
      break;
  }
  proto::Message& value = *reflection.MutableMessage(message, field);
  if (auto* time = dynamic_cast<proto::Timestamp*>(&value)) {
    SetTimestamp(row.Get<Timestamp>(column), *time);
  } else {
    SetDuration(row.Get<Duration>(column), dynamic_cast<proto::Duration&>(value));
  }
}

}  // namespace

bool IsText(std::string_view bytes) { return !bytes.contains('\0') && IsUtf8(bytes); }

std::string EncodeTextOrHex(std::string_view bytes) {
  if (IsText(bytes)) return std::string(bytes);
  std::string encoded(kHexPrefix);
  for (const char byte : bytes) encoded += fmt::format("{:02x}", static_cast<std::uint8_t>(byte));
  return encoded;
}

std::string DecodeTextOrHex(std::string_view encoded) {
  std::string bytes;
  for (std::size_t offset = kHexPrefix.size(); offset < encoded.size(); offset += 2) {
    bytes +=
        static_cast<char>(ParseInteger<std::uint8_t>(encoded.substr(offset, 2), 16).value_or(0));
  }
  return EncodeTextOrHex(bytes) == ToLowercase(encoded) && !IsText(bytes) ? bytes
                                                                          : std::string(encoded);
}

void SetTimestamp(Timestamp time, proto::Timestamp& field) {
  SetSecondsAndNanos(
      std::clamp<Duration>(time.time_since_epoch(), kMinUnixSeconds, kMaxUnixSeconds), field);
}

void SetDuration(Duration duration, proto::Duration& field) {
  SetSecondsAndNanos(std::clamp<Duration>(duration, Duration(0), kMaxUnixSeconds), field);
}

Timestamp ToTimestamp(const proto::Timestamp& field) {
  return Timestamp(GetSecondsAndNanos(field));
}

Duration ToDuration(const proto::Duration& field) { return GetSecondsAndNanos(field); }

Result<Timestamp> ValidateTimestamp(std::string_view field_name, const proto::Timestamp& field) {
  if (field.seconds() < kMinUnixSeconds.count() || field.seconds() > kMaxUnixSeconds.count() ||
      field.nanos() < 0 || field.nanos() >= 1'000'000'000) {
    return MakeError(ErrorKind::kInvalid, "{} is not a time in the years 1 to 9999", field_name);
  }
  return ToTimestamp(field);
}

void CopyRowToProto(const postgres::Row& row, proto::Message& message) {
  for (const postgres::Column column : row.ListColumns()) {
    const auto* field =
        message.GetDescriptor()->FindFieldByName(std::string(row.GetColumnName(column)));
    if (field != nullptr && !row.IsNull(column)) CopyColumnToField(row, column, field, &message);
  }
}

}  // namespace sidepost::operations
