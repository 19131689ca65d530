#include "envelope/json_object.h"

#include <simdjson.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace sidepost::envelope {
namespace {

namespace ondemand = simdjson::ondemand;

std::optional<JsonObject::Member> ReadMember(simdjson::simdjson_result<ondemand::field>& field) {
  JsonObject::Member member;
  ondemand::value value;
  ondemand::json_type type{};
  if (field.unescaped_key().get(member.name) != simdjson::SUCCESS ||
      field.value().get(value) != simdjson::SUCCESS ||
      value.type().get(type) != simdjson::SUCCESS ||
      simdjson::to_json_string(value).get(member.json) != simdjson::SUCCESS) {
    return std::nullopt;
  }
  member.text = member.json;
  if (type == ondemand::json_type::null) member.kind = JsonObject::Kind::kNull;
  if (type == ondemand::json_type::string) {
    member.kind = JsonObject::Kind::kString;
    if (value.get_string().get(member.text) != simdjson::SUCCESS) return std::nullopt;
  }
  return member;
}

}  // namespace

struct JsonObject::State {
  ondemand::parser parser;
  std::string padded_input;  // simdjson reads past the end of its input.
  std::vector<Member> members;
};

JsonObject::JsonObject() : state_(std::make_unique<State>()) {}
JsonObject::~JsonObject() = default;

bool JsonObject::Parse(std::string_view json) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (json.starts_with(kByteOrderMark)) json.remove_prefix(kByteOrderMark.size());
  auto& [parser, padded_input, members] = *state_;
  members.clear();
  padded_input.assign(json).append(simdjson::SIMDJSON_PADDING, ' ');

  ondemand::document document;
  ondemand::object object;
  if (parser.iterate(padded_input.data(), json.size(), padded_input.size()).get(document) !=
          simdjson::SUCCESS ||
      document.get_object().get(object) != simdjson::SUCCESS) {
    return false;
  }
  for (auto field : object) {
    const auto member = ReadMember(field);
    if (!member) return false;
    members.push_back(*member);
  }
  return document.current_location().error() == simdjson::OUT_OF_BOUNDS;  // No trailing text.
}

std::span<const JsonObject::Member> JsonObject::members() const { return state_->members; }

const JsonObject::Member* JsonObject::FindMember(std::string_view name) const {
  const auto member = std::ranges::find(state_->members, name, &Member::name);
  return member == state_->members.end() ? nullptr : &*member;
}

}  // namespace sidepost::envelope
