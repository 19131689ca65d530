#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sidepost::test {

using Bytes = std::optional<std::string>;  // nullopt is null.

struct RecordHeader {
  std::string name;
  Bytes value;

  bool operator==(const RecordHeader&) const = default;
};

// A Kafka record, produced or consumed.
struct Record {
  // The value of the first header named `name`.
  Bytes GetHeader(std::string_view name) const {
    for (const auto& header : headers) {
      if (header.name == name) return header.value;
    }
    return std::nullopt;
  }

  std::string topic{};
  Bytes key{};
  Bytes payload{};
  std::vector<RecordHeader> headers{};
  int32_t partition = -1;  // -1 selects the partition with the Java client's partitioner.
  int64_t offset = -1;
  int64_t timestamp_ms = 0;  // 0 means the current time.
};

using Payloads = std::vector<std::string>;

// The payload of each Record or Delivery, with "NULL" for null.
template <typename RecordType>
Payloads GetPayloads(const std::vector<RecordType>& records) {
  Payloads payloads;
  payloads.reserve(records.size());
  for (const Record& record : records) payloads.push_back(record.payload.value_or("NULL"));
  return payloads;
}

}  // namespace sidepost::test
