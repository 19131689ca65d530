#include "migration/versions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>

#include "base/check.h"
#include "migration/versions/001_tables.h"
#include "migration/versions/002_expand.h"
#include "migration/versions/003_finalize.h"

namespace sidepost::migration {

std::span<const Migration> ListMigrations() {
  static const std::array<Migration, kFinalizedVersion> kMigrations{{
      {.version = 1, .oldest_release = "0.1.0", .sql = sql::kMigration001},
      {.version = 2,
       .oldest_release = "0.1.0",
       .sql = sql::kMigration002,
       .locked_tables = {"migrations", "replicas", "topics", "lanes", "dead_letters", "outbox"}},
      {.version = 3, .oldest_release = "0.2.0", .sql = sql::kMigration003},
  }};
  return kMigrations;
}

std::span<const ConcurrentIndex> ListConcurrentIndexes() {
  static constexpr auto kIndexes = std::to_array<ConcurrentIndex>({
      // For search and erase by a binary key.
      {.name = "outbox_by_key_bytes",
       .table = "outbox",
       .definition = "(key_bytes, created_at) WHERE key_bytes IS NOT NULL"},
      // For retention, which must not scan pending dead letters.
      {.name = "dead_letters_closed",
       .table = "dead_letters",
       .definition = "((id + 0)) WHERE replayed_at IS NOT NULL OR erased"},
      // For the dead letters of one message, when many conflicting records share its id.
      {.name = "dead_letters_by_message",
       .table = "dead_letters",
       .definition = "(id_hash, coalesce((message ->> 'scope')::bigint, 0))"},
      // For listing and replaying one handler's dead letters.
      {.name = "dead_letters_by_handler",
       .table = "dead_letters",
       .definition = "(handler, id) WHERE handler IS NOT NULL"},
  });
  return kIndexes;
}

std::string ComputeChecksum(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SP_CHECK(EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha256(), nullptr) ==
           1);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::vector<std::string> ListChecksums() {
  std::vector<std::string> checksums;
  for (const Migration& migration : ListMigrations()) {
    checksums.push_back(ComputeChecksum(migration.sql));
  }
  return checksums;
}

}  // namespace sidepost::migration
