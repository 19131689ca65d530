#include "migration/versions.h"

#include <catch2/catch_test_macros.hpp>

namespace sidepost::migration {
namespace {

// Add each migration's checksum when it is released. A failure here means that a released
// migration was edited: write a new one instead.
TEST_CASE("released migrations are unchanged") {
  CHECK(ListChecksums().at(0) ==
        "3ed25cfaadb57ebd9f63b9656f702c02068792028a53b1411df4c1c09c9d9fc7");
}

TEST_CASE("migrations are numbered consecutively up to the finalized version") {
  int expected_version = 0;
  for (const Migration& migration : ListMigrations())
    CHECK(migration.version == ++expected_version);
  CHECK(expected_version == kFinalizedVersion);
}

}  // namespace
}  // namespace sidepost::migration
