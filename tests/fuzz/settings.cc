#include "config/topology.h"
#include "config/values.h"
#include "fuzz/fuzz.h"

namespace sidepost::fuzz {

void FuzzInput(std::string_view input) {
  if (const auto address = config::Address::Parse(input)) {
    Require(config::Address::Parse(address->ToString()) == *address);
  }
  if (const auto brokers = config::ParseBrokers(input)) {
    Require(config::ParseBrokers(*brokers) == *brokers);
  }
  if (const auto collector = config::ParseCollectorAddress(input)) {
    Require(config::ParseCollectorAddress(*collector) == *collector);
  }
  // Without a slash in `input`, every ${file:...} resolves inside a nonexistent directory.
  if (input.contains('/')) return;
  const auto setting = config::Setting::Parse(input, "/nonexistent");
  if (!input.contains("${")) Require(setting.has_value());
  if (!setting) return;
  const auto value = setting->Read();
  if (value && !input.contains("${")) Require(*value == input);
}

}  // namespace sidepost::fuzz
