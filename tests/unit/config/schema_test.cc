// Traverses config/topology.schema.json and checks each of its constraints against the parser.

#include <fmt/format.h>
#include <simdjson.h>

#include <catch2/catch_test_macros.hpp>
#include <map>
#include <string>
#include <vector>

#include "config/load.h"
#include "support/environment.h"

namespace sidepost::config {
namespace {

using Json = simdjson::dom::element;
using KeyPath = std::vector<std::string>;

KeyPath AppendKey(KeyPath path, std::string_view key) {
  path.emplace_back(key);
  return path;
}

// Parses a small valid topology, with `value` at `path`. Its topic and its handler are both "n".
Result<Topology> ParseWithValue(const KeyPath& path, const std::string& value) {
  std::map<KeyPath, std::string> values{{{"service"}, "s"},
                                        {{"postgres", "url"}, "host=db"},
                                        {{"kafka", "brokers"}, "k"},
                                        {{"topics", "n", "id_header"}, "id"},
                                        {{"handlers", "n", "topics"}, "n"},
                                        {{"handlers", "n", "callback"}, "localhost:1"}};
  values[path] = value;
  std::string yaml;
  KeyPath previous;
  for (const auto& [keys, text] : values) {
    const auto common_depth = std::ranges::mismatch(keys, previous).in1 - keys.begin();
    for (auto depth = static_cast<std::size_t>(common_depth); depth < keys.size(); ++depth) {
      yaml += fmt::format("\n{:{}}{}: ", "", 2 * depth, keys[depth]);
    }
    yaml += text;
    previous = keys;
  }
  return Parse(yaml, "schema.yaml");
}

// Returns the valid names that the parser's error lists for a `value` that resembles none of them.
std::string GetListedAlternatives(const KeyPath& path, const std::string& value) {
  constexpr std::string_view kListPrefix = "use one of ";
  const auto topology = ParseWithValue(path, value);
  REQUIRE_FALSE(topology.has_value());
  const std::string& error = topology.error().message;
  const std::size_t start = error.find(kListPrefix);
  if (start == std::string::npos) return "";
  return error.substr(start + kListPrefix.size(),
                      error.find('\n', start) - start - kListPrefix.size());
}

void CheckBounds(const KeyPath& path, std::int64_t minimum, std::int64_t maximum) {
  CHECK(ParseWithValue(path, std::to_string(minimum)).has_value());
  CHECK(ParseWithValue(path, std::to_string(maximum)).has_value());
  CHECK_FALSE(ParseWithValue(path, std::to_string(minimum - 1)).has_value());
  CHECK_FALSE(ParseWithValue(path, std::to_string(maximum + 1)).has_value());
}

void CheckChoices(const KeyPath& path, simdjson::dom::array choices) {
  std::vector<std::string> names;
  for (const Json choice : choices) {
    CHECK(ParseWithValue(path, simdjson::minify(choice)).has_value());
    if (choice.is_string()) names.emplace_back(choice.get_string().value());
  }
  if (names.size() > 1)
    CHECK(GetListedAlternatives(path, "qqqqqqqq") == fmt::to_string(fmt::join(names, ", ")));
}

// Returns the number of leaf settings checked.
int CheckSchema(Json root, Json node, const KeyPath& path) {
  CAPTURE(path);
  if (std::string_view target; node["$ref"].get(target) == simdjson::SUCCESS) {
    return CheckSchema(root, root.at_pointer(target.substr(1)), path);
  }
  if (simdjson::dom::object properties; node["properties"].get(properties) == simdjson::SUCCESS) {
    int setting_count = 0;
    std::vector<std::string_view> keys;
    for (const auto [key, child] : properties) {
      keys.push_back(key);
      setting_count += CheckSchema(root, child, AppendKey(path, key));
    }
    CHECK(GetListedAlternatives(AppendKey(path, "qqqqqqqq"), "1") ==
          fmt::to_string(fmt::join(keys, ", ")));
    return setting_count;
  }
  if (Json value_schema; node["additionalProperties"].get(value_schema) == simdjson::SUCCESS) {
    return CheckSchema(root, value_schema, AppendKey(path, "n"));
  }
  if (Json value; node["default"].get(value) == simdjson::SUCCESS) {
    CHECK(ParseWithValue(path, simdjson::minify(value)).value() ==
          ParseWithValue({"service"}, "s").value());
  }
  if (node["minimum"].is_int64()) CheckBounds(path, node["minimum"], node["maximum"]);
  if (node["enum"].is_array()) CheckChoices(path, node["enum"]);
  if (simdjson::dom::array alternatives; node["anyOf"].get(alternatives) == simdjson::SUCCESS) {
    for (const Json alternative : alternatives) CheckSchema(root, alternative, path);
  }
  return 1;
}

TEST_CASE("the JSON Schema has the parser's keys, defaults, choices and bounds") {
  simdjson::dom::parser parser;
  const Json root = parser.load(test::GetSourcePath("config/topology.schema.json"));
  CHECK(CheckSchema(root, root, {}) > 40);
}

}  // namespace
}  // namespace sidepost::config
