// Plain values that are read from and written to the `offsets` table.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sidepost::inbox {

struct OffsetRow {
  std::string cluster_id;
  std::string topic;
  std::string topic_id;
  std::int32_t partition = 0;
  std::int64_t next_offset = 0;
  std::int64_t start_offset = 0;  // The column `seed`: the offset at which consumption began.
};

// A compare-and-set of one row's next_offset.
struct OffsetUpdate {
  std::string topic;
  std::string topic_id;
  std::int32_t partition = 0;
  std::int64_t expected_offset = 0;
  std::int64_t next_offset = 0;
  std::string ctid_hint;  // Empty if unknown. See advance_offsets().
};

struct OffsetUpdates {
  std::string cluster_id;
  std::vector<OffsetUpdate> partitions;
};

// The offsets at which some partitions of one topic start. The two vectors are parallel.
struct StartOffsets {
  std::string cluster_id;
  std::string topic;
  std::string topic_id;
  std::vector<std::int32_t> partitions;
  std::vector<std::int64_t> offsets;
};

}  // namespace sidepost::inbox
