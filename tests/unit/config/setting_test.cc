#include "config/setting.h"

#include <rapidcheck.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <string>
#include <vector>

#include "config/load.h"
#include "support/environment.h"
#include "support/scoped_variable.h"

namespace sidepost::config {
namespace {

std::string ExpandText(const std::string& text) {
  const auto setting = Setting::Parse(text, "");
  const auto value = setting ? setting->Read() : std::unexpected(setting.error());
  return value ? *value : "error: " + value.error().message;
}

// Generates a random concatenation of `tokens`.
std::string GenerateFromTokens(const std::vector<std::string>& tokens) {
  std::string text;
  for (const auto& token :
       *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(tokens))) {
    text += token;
  }
  return text;
}

TEST_CASE("references expand once, with defaults for unset or empty variables") {
  const test::ScopedVariable set("SET", "v");
  const test::ScopedVariable empty("EMPTY", "");
  const test::ScopedVariable nested("NESTED", "${SET}: #x\r\n");
  const test::ScopedVariable unset("UNSET", nullptr);
  CHECK(ExpandText("a${SET}b${SET}") == "avbv");
  CHECK(ExpandText("${SET:-d} ${EMPTY:-d} ${UNSET:-d:1} [${EMPTY}${UNSET:-}]") == "v d d:1 []");
  CHECK(ExpandText("${UNSET:-${SET}} ${SET:-${UNSET}}") == "v v");
  CHECK(ExpandText("${NESTED}") == "${SET}: #x");
  CHECK(ExpandText("$SET pa$$word $${SET}") == "$SET pa$$word ${SET}");
}

TEST_CASE("a malformed reference is rejected") {
  const std::string text = GENERATE("${SET", "${}", "${A B}", "${A-d}", "${file:}",
                                    "${U:-${U:-${U:-${U:-${U:-${U:-${U:-${U:-${U:-}}}}}}}}}");
  CHECK_THAT(ExpandText(text), Catch::Matchers::StartsWith("error: "));
}

TEST_CASE("a secret file is reread on each Read(), without its BOM and trailing newline") {
  const test::TempDirectory directory;
  directory.WriteFile("secret", "old\n");
  const auto setting = Setting::Parse("password=${file:secret}", directory.path());
  REQUIRE(setting.has_value());
  CHECK(setting->Read() == "password=old");
  directory.WriteFile("secret", "\xef\xbb\xbf n${E}w \r\n");
  CHECK(setting->Read() == "password= n${E}w ");
  directory.WriteFile("secret", std::string("\xff\xfeo\0k\0", 6));
  CHECK_THAT(setting->Read().error().message,
             Catch::Matchers::ContainsSubstring("save it as UTF-8"));
}

TEST_CASE("expansion preserves any text whose references are escaped") {
  CHECK(rc::check([] {
    const std::string text = GenerateFromTokens({"$", "{", "}", "A", ":-", "file:"});
    std::string escaped = text;
    for (auto position = escaped.find("${"); position != std::string::npos;
         position = escaped.find("${", position + 3)) {
      escaped.insert(position, "$");
    }
    RC_ASSERT(ExpandText(escaped) == text);
  }));
}

TEST_CASE("a valid address round-trips through ToString()") {
  CHECK(rc::check([] {
    const auto host =
        *rc::gen::element<std::string>("", "[::1]", "[", "::1", "Host", "unix:/", "1.2.3.4");
    const auto address = Address::Parse(host + *rc::gen::element<std::string>(":", "", "//") +
                                        std::to_string(*rc::gen::inRange(-1, 70'000)));
    if (address) RC_ASSERT(Address::Parse(address->ToString()).value() == *address);
  }));
}

TEST_CASE("only loopback addresses and sockets are local") {
  for (const char* local : {"127.0.0.1:1", "127.9.9.9:1", "[::1]:1", "LOCALHOST:1", "unix:/a"}) {
    CHECK(Address::Parse(local).value().IsLocal());
  }
  for (const char* remote :
       {"0.0.0.0:1", "[::]:1", "10.0.0.1:1", "127.example.com:1", "localhost.example:1"}) {
    CHECK_FALSE(Address::Parse(remote).value().IsLocal());
  }
}

TEST_CASE("random YAML tokens either parse or produce an error with the file name") {
  CHECK(rc::check([] {
    const auto topology =
        Parse(GenerateFromTokens({"service", "handlers", "a", ": ", "\n", "  ", "- ", "[", "]", "{",
                                  "}", ",", "&a ", "*a", "<<", "\"", "? ", "---", "${"}),
              "f.yaml");
    RC_ASSERT(topology.has_value() || topology.error().message.starts_with("f.yaml:"));
  }));
}

}  // namespace
}  // namespace sidepost::config
