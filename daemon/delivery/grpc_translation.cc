#include "delivery/grpc_translation.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <string_view>

#include "base/check.h"
#include "base/text.h"
#include "dead_letters/reasons.h"
#include "dispatch/token.h"
#include "message/time_range.h"

namespace sidepost::delivery {
namespace {

constexpr std::chrono::seconds kMaxOutcomeDuration = std::chrono::days(30);
constexpr std::int64_t kInvalidNonce = -1;

void EncodeTimestamp(Timestamp time, google::protobuf::Timestamp& proto) {
  time = std::clamp(time, message::kMinTime, message::kMaxTime);  // 0.1.0 stored the year 0.
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  proto.set_seconds(seconds.time_since_epoch().count());
  proto.set_nanos(static_cast<int>(std::chrono::nanoseconds(time - seconds).count()));
}

void EncodeTextFields(const message::TextFields& fields, v1::Message& proto) {
  static const TextFieldDescriptors kDescriptors = ResolveTextFields(*v1::Message::descriptor());
  static const google::protobuf::Reflection& reflection = *v1::Message::GetReflection();
  for (std::size_t i = 0; i < message::kTextFieldCount; ++i) {
    const std::string_view value = fields.*message::kTextFields[i].member;
    if (kDescriptors[i] == nullptr || value.empty()) continue;
    reflection.SetString(&proto, kDescriptors[i], std::string(value));
  }
}

Result<Duration> DecodeDuration(std::string_view field_name,
                                const google::protobuf::Duration& duration) {
  if (duration.seconds() < 0 || duration.nanos() < 0 ||
      duration.seconds() > kMaxOutcomeDuration.count()) {
    return MakeError(ErrorKind::kInvalid,
                     "{} must be between 0 and the limit of {} (seconds={}, nanos={})", field_name,
                     FormatDuration(kMaxOutcomeDuration), duration.seconds(), duration.nanos());
  }
  return std::chrono::seconds(duration.seconds()) + Duration(duration.nanos() / 1000);
}

std::string SanitizeHandlerError(std::string_view error) {
  return error.empty() ? "the outcome's `error` field is empty"
                       : ToPrintable(error, dead_letters::kMaxErrorBytes);
}

}  // namespace

TextFieldDescriptors ResolveTextFields(const google::protobuf::Descriptor& message_type) {
  TextFieldDescriptors descriptors{};
  for (std::size_t i = 0; i < message::kTextFieldCount; ++i) {
    if (!message::kTextFields[i].is_in_api) continue;
    descriptors[i] = message_type.FindFieldByName(std::string(message::kTextFields[i].name));
    SP_CHECK(descriptors[i] != nullptr);
  }
  return descriptors;
}

void EncodeDelivery(const dispatch::Delivery& delivery, v1::Delivery& proto) {
  const dispatch::QueueEntry& entry = *delivery.entry;
  proto.set_token(delivery.token);
  proto.set_attempt(static_cast<std::uint32_t>(entry.attempt.failure_count) + 1);
  proto.set_replay(entry.is_replay);
  EncodeTimestamp(delivery.deadline, *proto.mutable_deadline());

  const dispatch::Message& source = entry.message;
  v1::Message& target = *proto.mutable_message();
  target.mutable_id()->assign(source.id);
  target.mutable_type()->assign(source.type);
  target.set_version(source.version);
  target.mutable_topic()->assign(entry.attempt.topic);
  target.set_partition(source.partition);
  target.set_offset(source.offset);
  if (source.key) target.mutable_key()->assign(*source.key);
  if (source.payload) target.mutable_payload()->assign(*source.payload);
  for (const auto& [name, value] : source.headers) {
    v1::Header& header = *target.add_headers();
    header.mutable_name()->assign(name);
    if (value) header.mutable_value()->assign(*value);
  }
  EncodeTimestamp(source.occurred_at, *target.mutable_occurred_at());
  message::TextFields fields = source.fields;
  fields.traceparent = delivery.traceparent;
  EncodeTextFields(fields, target);
}

Result<dispatch::Outcome> DecodeOutcome(const v1::Outcome& proto) {
  using Kind = dispatch::Outcome::Kind;
  dispatch::Outcome outcome{.nonce =
                                dispatch::ParseTokenNonce(proto.token()).value_or(kInvalidNonce)};
  switch (proto.result_case()) {
    case v1::Outcome::kAck:
      outcome.kind = Kind::kAck;
      break;
    case v1::Outcome::kCommitted:
      outcome.kind = Kind::kCommitted;
      break;
    case v1::Outcome::kNack:
      outcome.kind = Kind::kNack;
      outcome.error = SanitizeHandlerError(proto.nack().error());
      if (proto.nack().has_retry_after()) {
        outcome.duration = SP_TRY(DecodeDuration("retry_after", proto.nack().retry_after()));
      }
      break;
    case v1::Outcome::kReject:
      outcome.kind = Kind::kReject;
      outcome.error = SanitizeHandlerError(proto.reject().error());
      outcome.dead_letter_reason =
          proto.reject().reason() == v1::REJECT_REASON_DESERIALIZATION_ERROR
              ? dead_letters::kDeserializationError
              : dead_letters::kRejected;
      break;
    case v1::Outcome::kExtend:
      outcome.kind = Kind::kExtend;
      if (proto.extend().has_by()) {
        outcome.duration = SP_TRY(DecodeDuration("extend.by", proto.extend().by()));
      }
      break;
    default:
      return MakeError(
          ErrorKind::kInvalid,
          "Outcome.result is not set; set one of ack, committed, nack, reject or extend");
  }
  return outcome;
}

}  // namespace sidepost::delivery
