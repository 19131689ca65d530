#include <rapidcheck.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "message/fields.h"
#include "message/header_codec.h"
#include "message/identity.h"

namespace sidepost::message {
namespace {

using Headers = std::vector<Header>;

constexpr std::string_view kEventId = "354afe16-939a-4ea8-8e17-8bb0840b6886";

TEST_CASE("all text forms of a UUID have one hash, and similar ids have different hashes",
          "[message]") {
  const Id id = HashId(kEventId);
  CHECK(std::string_view(FormatUuid(id).data(), 36) == kEventId);
  CHECK(HashId("354AFE16939A4EA88E178BB0840B6886") == id);
  CHECK(HashId("354afe16_939a_4ea8_8e17_8bb0840b6886") != id);
  CHECK(HashId("07") != HashId("7"));
  CHECK(HashId("7") != HashId("00000000000000000000000000000007"));
  CHECK(HashId("999") < HashId("1000"));
  // The first half of SHA-256("abc"), from FIPS 180.
  CHECK(HashId("abc") == HashId("ba7816bf8f01cfea414140de5dae2223"));
}

TEST_CASE("headers round-trip through the codec, and a truncated encoding yields a prefix",
          "[message]") {
  using OwnedHeaders = std::vector<std::pair<std::string, rc::Maybe<std::string>>>;
  CHECK(rc::check([](const OwnedHeaders& owned) {
    Headers headers;
    for (const auto& [name, value] : owned) {
      headers.push_back({name, value ? NullableBytes(*value) : std::nullopt});
    }
    const std::string long_value(*rc::gen::inRange(0, 20'000), 'x');
    headers.push_back({"long", long_value});
    std::string encoded;
    EncodeHeaders(headers, encoded);
    RC_ASSERT(DecodeHeaders(encoded) == headers);

    encoded.resize(*rc::gen::inRange<std::size_t>(0, encoded.size()));
    const auto prefix = DecodeHeaders(encoded);
    RC_ASSERT(prefix.size() < headers.size());
    RC_ASSERT(std::equal(prefix.begin(), prefix.end(), headers.begin()));
  }));
}

TEST_CASE("each text field has its own member, name and native header", "[message]") {
  const TextFields values;
  std::set<const std::string_view*> members;
  std::set<std::string_view> names;
  std::set<std::string_view> headers;
  for (const TextField& field : kTextFields) {
    CHECK(members.insert(&(values.*field.member)).second);
    CHECK(names.insert(field.name).second);
    CHECK(headers.insert(field.native_header).second);
  }
}

TEST_CASE("a field list has the flagged fields, numbered consecutively", "[message]") {
  CHECK(FormatFieldList().starts_with("correlation_id, causation_id, "));
  CHECK(FormatFieldList("{name} = ${number}", &TextField::is_erased, 7)
            .starts_with("correlation_id = $7, tracestate = $8"));
}

}  // namespace
}  // namespace sidepost::message
