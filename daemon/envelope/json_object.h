#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace sidepost::envelope {

// Parses the top level of a JSON object, and leaves nested values as raw text. It encapsulates
// simdjson and reuses its buffers. Not thread-safe.
class JsonObject {
 public:
  enum class Kind : std::uint8_t { kString, kNull, kOther };

  struct Member {
    std::string_view name;
    Kind kind = Kind::kOther;
    std::string_view json;  // The value's raw JSON text.
    std::string_view text;  // The unescaped content if `kind` is kString; otherwise `json`.
  };

  JsonObject();
  JsonObject(const JsonObject&) = delete;
  JsonObject& operator=(const JsonObject&) = delete;
  ~JsonObject();

  // Returns false if `json` is not exactly one object. Nested values are checked only for balanced
  // brackets and valid UTF-8.
  [[nodiscard]] bool Parse(std::string_view json);

  // The results are valid after a successful Parse(), until the next Parse().
  [[nodiscard]] std::span<const Member> members() const;
  [[nodiscard]] const Member* FindMember(std::string_view name) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sidepost::envelope
