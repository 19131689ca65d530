#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sidepost::migration {

// A step that changes tables or data. Its text never changes once it is released.
struct Migration {
  int version;
  std::string_view oldest_release;  // That can run on the resulting schema.
  std::string_view sql;
  // The existing tables that it alters, in lock order. A handler's transaction locks the inbox's
  // tables before the outbox, so the outbox comes last.
  std::vector<std::string_view> locked_tables;
};

// An index on a table that may be large, built with CREATE INDEX CONCURRENTLY after the expand
// step. Queries must be correct without it.
struct ConcurrentIndex {
  std::string_view name;
  std::string_view table;
  std::string_view definition;  // The text after `ON <table>`.
};

// This release runs on both versions. The previous release runs on the first.
inline constexpr int kExpandedVersion = 2;
inline constexpr int kFinalizedVersion = 3;

// In order of version, from 1 to kFinalizedVersion.
std::span<const Migration> ListMigrations();

std::span<const ConcurrentIndex> ListConcurrentIndexes();

// The SHA-256 of `text`, in hex.
std::string ComputeChecksum(std::string_view text);

// The checksum of each migration of ListMigrations().
std::vector<std::string> ListChecksums();

}  // namespace sidepost::migration
