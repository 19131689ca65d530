#include "base/check.h"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

namespace sidepost {

void AbortOnFailedCheck(std::string_view description, std::source_location location) {
  fmt::print(stderr, "{}:{}: internal check failed: {}\n", location.file_name(), location.line(),
             description);
  std::abort();
}

}  // namespace sidepost
