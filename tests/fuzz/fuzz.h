// The interface of a libFuzzer target. scripts/fuzz builds and runs the targets.
#pragma once

#include <cstdlib>
#include <string_view>

namespace sidepost::fuzz {

// Defined by each target: passes `input` to a parser and checks the parser's invariants.
void FuzzInput(std::string_view input);

inline void Require(bool condition) {
  if (!condition) std::abort();
}

}  // namespace sidepost::fuzz
