#include "postgres/sql_text.h"

#include <rapidcheck.h>

#include <catch2/catch_test_macros.hpp>
#include <string>
#include <vector>

namespace sidepost::postgres {
namespace {

TEST_CASE("placeholders become names in the configured schema") {
  const std::string sql = "SELECT private.get_row(x), '{schema}_relay' FROM sidepost.outbox";
  CHECK(SubstituteSchema(sql, {.schema = "sidepost", .private_suffix = "_r1"}) ==
        "SELECT sidepost.get_row_r1(x), 'sidepost_relay' FROM sidepost.outbox");
  CHECK(SubstituteSchema(sql, {.schema = "A-b", .private_suffix = "_r1"}) ==
        R"(SELECT "A-b".get_row_r1(x), 'A-b_relay' FROM "A-b".outbox)");
}

TEST_CASE("a quoted literal contains no placeholder and no dollar sign") {
  CHECK(QuoteLiteral(R"(it's \ $1 private.x)") == R"(E'it''s \\ \x241 \x70rivate.x')");
  CHECK(rc::check([] {
    std::string text;
    for (const std::string& part :
         *rc::gen::container<std::vector<std::string>>(rc::gen::element<std::string>(
             "sidepost", "private", ".", "{", "schema}", "$", "'", "\\", "a"))) {
      text += part;
    }
    const std::string literal = QuoteLiteral(text);
    RC_ASSERT(!literal.contains('$'));
    RC_ASSERT(SubstituteSchema(literal, {.schema = "other", .private_suffix = "_r1"}) == literal);
  }));
}

}  // namespace
}  // namespace sidepost::postgres
