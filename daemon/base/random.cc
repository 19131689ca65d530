#include "base/random.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <cstdlib>
#include <vector>

namespace sidepost {

std::string GenerateRandomHex(std::size_t byte_count) {
  std::vector<std::uint8_t> buffer(byte_count);
  arc4random_buf(buffer.data(), buffer.size());
  return fmt::format("{:02x}", fmt::join(buffer, ""));
}

double GenerateRandomFraction() { return arc4random() * 0x1p-32; }

}  // namespace sidepost
