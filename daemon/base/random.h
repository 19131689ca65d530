#pragma once

#include <cstddef>
#include <string>

namespace sidepost {

// Returns `byte_count` cryptographically secure random bytes, hex-encoded.
std::string GenerateRandomHex(std::size_t byte_count);

// Returns a uniformly distributed value in [0, 1), for jitter.
double GenerateRandomFraction();

}  // namespace sidepost
