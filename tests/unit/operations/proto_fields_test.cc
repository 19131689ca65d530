#include "operations/proto_fields.h"

#include <rapidcheck.h>

#include <catch2/catch_test_macros.hpp>
#include <string>
#include <vector>

namespace sidepost::operations {
namespace {

TEST_CASE("any key is encoded as text that decodes to the same bytes") {
  CHECK(rc::check([](const std::vector<char>& bytes) {
    const std::string key(bytes.begin(), bytes.end());
    RC_ASSERT(IsText(EncodeTextOrHex(key)));
    RC_ASSERT(DecodeTextOrHex(EncodeTextOrHex(key)) == key);
  }));
}

}  // namespace
}  // namespace sidepost::operations
