#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace sidepost::config {

// A value of the topology file. `${NAME}` references are expanded once, and `${file:PATH}`
// references on each Read(), so that a reconnect uses a rotated password. The value may be a
// secret: never log it.
class Setting {
 public:
  Setting() = default;
  explicit Setting(std::string literal) : parts_{{.text = std::move(literal), .is_file = false}} {}

  // Expands `${NAME}` and `${NAME:-default}`; `$${` escapes a literal `${`. A relative
  // `${file:PATH}` is resolved against `directory`. Substituted text is not expanded again.
  static Result<Setting> Parse(std::string_view text, const std::filesystem::path& directory);

  // Returns the current value, stripping each file's trailing newline. Thread-safe.
  [[nodiscard]] Result<std::string> Read() const;

  bool operator==(const Setting&) const = default;

 private:
  struct Part {
    std::string text;
    bool is_file;

    bool operator==(const Part&) const = default;
  };

  Status AppendText(std::string_view text, const std::filesystem::path& directory, int depth);
  Status AppendReference(std::string_view body, const std::filesystem::path& directory, int depth);

  std::vector<Part> parts_;
};

}  // namespace sidepost::config
