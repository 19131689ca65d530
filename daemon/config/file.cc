#include "config/file.h"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/handle.h"
#include "base/text.h"

namespace sidepost::config {

Result<std::string> ReadFile(const std::filesystem::path& path, std::size_t max_bytes) {
  const auto make_error = [&](std::string_view cause) {
    return MakeError(ErrorKind::kInvalid, "cannot read {}: {}", ToPrintable(path.native()), cause);
  };
  const Handle<std::FILE, std::fclose> file(std::fopen(path.c_str(), "re"));
  if (!file) return make_error(std::generic_category().message(errno));

  std::string bytes;
  std::array<char, 4096> block{};
  while (std::feof(file.get()) == 0) {
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) return make_error(std::generic_category().message(errno));
    if (bytes.size() > max_bytes) {
      return make_error(fmt::format("exceeds the limit of {} MiB", max_bytes >> 20U));
    }
  }
  return bytes;
}

}  // namespace sidepost::config
