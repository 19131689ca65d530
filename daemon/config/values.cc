#include "config/values.h"

#include <ranges>

#include "config/names.h"
#include "config/topology.h"

namespace sidepost::config {
namespace {

// Returns the lower-case scheme before "://" (empty if there is none) and the remainder.
std::pair<std::string, std::string_view> SplitScheme(std::string_view text) {
  const std::size_t end = text.find("://");
  if (end == std::string_view::npos) return {"", text};
  return {ToLowercase(text.substr(0, end)), text.substr(end + 3)};
}

bool IsHostAndPort(std::string_view text) {
  const auto address = Address::Parse(text);
  return address && address->port != 0;
}

}  // namespace

Result<bool> ParseBool(std::string_view text) {
  const std::string word = ToLowercase(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return MakeError(ErrorKind::kInvalid, "must be true or false");
}

Result<std::optional<int>> ParseMaxAttempts(std::string_view text) {
  if (ToLowercase(text) == "unlimited") return std::nullopt;
  const auto count = MakeIntegerParser(1, 1'000'000)(text);
  if (count) return *count;
  return MakeError(ErrorKind::kInvalid, "{}, or unlimited", count.error().message);
}

Result<std::optional<Duration>> ParseRetention(std::string_view text) {
  if (ToLowercase(text) == "forever") return std::nullopt;
  const auto age = ParseDuration(text);
  if (!age) return MakeError(ErrorKind::kInvalid, "{}, or forever", age.error().message);
  if (*age > Duration(0)) return *age;
  return MakeError(ErrorKind::kInvalid,
                   "0 is ambiguous; write forever to disable deletion, or a duration such as 1h");
}

Result<std::string> ParseBrokers(std::string_view text) {
  std::string brokers;
  for (const auto item : std::views::split(text, ',')) {
    const std::string_view broker = TrimWhitespace({item.begin(), item.end()});
    if (broker.empty()) continue;
    // librdkafka accepts Java's PLAINTEXT://host:port, and a bare host, which implies port 9092.
    const auto [scheme, address] = SplitScheme(broker);
    const bool is_known_scheme = scheme.empty() || scheme == "plaintext" || scheme == "ssl" ||
                                 scheme == "sasl_plaintext" || scheme == "sasl_ssl";
    if (!is_known_scheme || !(IsHostAndPort(address) || HasOnlyTopicCharacters(address))) {
      return MakeError(
          ErrorKind::kInvalid,
          "write each broker as host:port, such as kafka:9092, with commas between them");
    }
    brokers.append(brokers.empty() ? "" : ",").append(broker);
  }
  if (brokers.empty()) return MakeError(ErrorKind::kInvalid, "contains no broker; write host:port");
  return brokers;
}

Result<std::string> ParseCollectorAddress(std::string_view text) {
  if (text.ends_with('/')) text.remove_suffix(1);
  const auto [scheme, address] = SplitScheme(text);
  if (IsHostAndPort(address)) {
    if (scheme.empty()) return std::string(address);
    if (scheme == "http" || scheme == "https") return fmt::format("{}://{}", scheme, address);
  }
  return MakeError(ErrorKind::kInvalid,
                   "write an OTLP/gRPC collector as host:4317, or as https://host:4317 for TLS");
}

}  // namespace sidepost::config
