// Message identity for deduplication: the inbox is unique on (HashId(), ComputeIdScope()).
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>

namespace sidepost::message {

// A UUID's bytes, in Postgres's binary order.
using Id = std::array<std::uint8_t, 16>;

// Maps an id to 16 bytes. A UUID, in either case and with or without dashes, maps to itself.
// Decimal numbers keep their order, so that ascending ids append to the index. Any other id maps to
// the first 16 bytes of its SHA-256.
Id HashId(std::string_view raw_id);

// A record's location in Kafka. It supplies the id and the time if the record has no such header.
struct Origin {
  std::string_view topic_id;  // Kafka's id of the topic, which changes when it is recreated.
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  std::chrono::sys_time<std::chrono::microseconds> timestamp;
};

// Returns a UUIDv7 made of `origin.timestamp` and a hash of the topic id, partition and offset.
Id DeriveIdFromOrigin(const Origin& origin);

// Hashes the namespace in which an id is unique: its topic and, for CloudEvents, its source.
std::int64_t ComputeIdScope(std::string_view topic, std::string_view source);

// Both return lower-case hex. FormatUuid() adds the dashes.
std::array<char, 32> FormatHex(const Id& id);
std::array<char, 36> FormatUuid(const Id& id);

}  // namespace sidepost::message
