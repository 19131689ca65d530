#pragma once

// Conversions between the dispatcher's types and the messages of sidecar.proto.

#include <array>
#include <cstdint>

#include "base/result.h"
#include "dispatch/delivery_transport.h"
#include "dispatch/settlement.h"
#include "message/fields.h"
#include "sidepost/v1/sidecar.pb.h"

namespace sidepost::delivery {

// The receive limit of a gRPC client or server that sets none.
inline constexpr std::uint32_t kGrpcDefaultMaxMessageBytes = 4 << 20;

// Indexed like message::kTextFields; nullptr for a field without is_in_api.
using TextFieldDescriptors =
    std::array<const google::protobuf::FieldDescriptor*, message::kTextFieldCount>;

// Aborts the process if `message_type` lacks a field that has is_in_api.
TextFieldDescriptors ResolveTextFields(const google::protobuf::Descriptor& message_type);

// `proto` must be empty.
void EncodeDelivery(const dispatch::Delivery& delivery, v1::Delivery& proto);

// A malformed token yields a nonce that matches no attempt.
Result<dispatch::Outcome> DecodeOutcome(const v1::Outcome& proto);

}  // namespace sidepost::delivery
