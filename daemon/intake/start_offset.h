// The start offset: where consumption begins on a partition that has no row in `offsets`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "kafka/admin.h"

namespace sidepost::intake {

// Returns the metadata of intake's commits to the consumer group. A database that has lost a
// partition's row has lost its records too, so it restarts at `start_offset`, not at the commit.
std::string FormatCommitMetadata(std::string_view topic_id, std::int64_t start_offset);

// Returns the start offset that the group's `commit` implies, or nullopt if there is no commit or
// it belongs to an earlier topic of this name. `is_recreated` is true if the database has rows for
// such an earlier topic.
std::optional<std::int64_t> GetStartOffsetFromCommit(const kafka::CommittedOffset& commit,
                                                     std::string_view topic_id, bool is_recreated);

}  // namespace sidepost::intake
