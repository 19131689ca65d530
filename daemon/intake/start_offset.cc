#include "intake/start_offset.h"

#include <fmt/core.h>

#include "base/text.h"

namespace sidepost::intake {
namespace {

constexpr std::string_view kCommitMetadataTag = "sidepost ";

std::string FormatMetadataPrefix(std::string_view topic_id) {
  return fmt::format("{}topic_id={} seed=", kCommitMetadataTag, topic_id);
}

}  // namespace

std::string FormatCommitMetadata(std::string_view topic_id, std::int64_t start_offset) {
  return FormatMetadataPrefix(topic_id) + std::to_string(start_offset);
}

std::optional<std::int64_t> GetStartOffsetFromCommit(const kafka::CommittedOffset& commit,
                                                     std::string_view topic_id, bool is_recreated) {
  const std::string_view metadata = commit.metadata;
  if (const std::string prefix = FormatMetadataPrefix(topic_id); metadata.starts_with(prefix)) {
    return ParseInteger<std::int64_t>(metadata.substr(prefix.size()));
  }
  if (commit.offset == kafka::kNoOffset || metadata.starts_with(kCommitMetadataTag) ||
      is_recreated) {
    return std::nullopt;
  }
  return commit.offset;
}

}  // namespace sidepost::intake
