#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "envelope/json_object.h"
#include "envelope/layout.h"
#include "envelope/string_pool.h"
#include "message/record.h"

namespace sidepost::envelope {

// Converts a structured-mode CloudEvent, whose record value also holds the attributes, to the same
// event in binary mode. Not thread-safe.
class StructuredEventDecoder {
 public:
  // `values` come from the record's headers. Returns nullopt if the record is not in structured
  // mode, and an error with a constant message if its envelope is malformed. The views are valid
  // until the next call.
  Result<std::optional<message::Record>> Unwrap(const message::Record& record,
                                                const HeaderValues& values);

 private:
  void CollectHeaders(const message::Record& record);
  Result<message::NullableBytes> DecodeData();

  JsonObject json_;
  StringPool string_pool_;
  std::vector<message::Header> headers_;
};

}  // namespace sidepost::envelope
