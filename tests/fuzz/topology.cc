#include <ranges>

#include "base/text.h"
#include "config/load.h"
#include "fuzz/fuzz.h"

namespace sidepost::fuzz {

void FuzzInput(std::string_view input) {
  if (input.contains("file")) return;  // ${file:...} would open an arbitrary path.
  const auto topology = config::Parse(input, "f.yaml");
  if (topology) {
    Require(!topology->service.empty() && !topology->kafka.brokers.empty());
    Require(topology->listen.grpc.IsLocal() || topology->listen.tls);
    for (const auto& [name, handler] : topology->handlers) Require(!handler.topics.empty());
    return;
  }
  for (const auto line_range : std::views::split(topology.error().message, '\n')) {
    const std::string_view line(line_range.begin(), line_range.end());
    Require(line.starts_with("f.yaml:") || line.starts_with("and more"));
    Require(ToPrintable(line) == line);
  }
}

}  // namespace sidepost::fuzz
