#pragma once

// Conversions between C++ values, Postgres rows and the fields of admin.proto.

#include <google/protobuf/duration.pb.h>
#include <google/protobuf/timestamp.pb.h>

#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"
#include "postgres/rows.h"

namespace sidepost::operations {

// Whether `bytes` is valid both as a proto string and as Postgres text: UTF-8 without NUL.
bool IsText(std::string_view bytes);

// Returns text unchanged, and other bytes as `hex:00ff`. DecodeTextOrHex() is the inverse.
std::string EncodeTextOrHex(std::string_view bytes);
std::string DecodeTextOrHex(std::string_view encoded);

// `time` is clamped to the years 1 to 9999, and a negative `duration` to 0.
void SetTimestamp(Timestamp time, google::protobuf::Timestamp& field);
void SetDuration(Duration duration, google::protobuf::Duration& field);

// The first two assume that `field` is in range. Use ValidateTimestamp() for a request's field.
Timestamp ToTimestamp(const google::protobuf::Timestamp& field);
Duration ToDuration(const google::protobuf::Duration& field);
Result<Timestamp> ValidateTimestamp(std::string_view field_name,
                                    const google::protobuf::Timestamp& field);

// Copies each non-NULL column of `row` to the field of the same name, if `message` has one.
void CopyRowToProto(const postgres::Row& row, google::protobuf::Message& message);

template <typename Message>
void AppendRowsToProto(const postgres::Rows& rows,
                       google::protobuf::RepeatedPtrField<Message>& field) {
  for (const postgres::Row& row : rows) CopyRowToProto(row, *field.Add());
}

}  // namespace sidepost::operations
