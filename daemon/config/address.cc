#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/un.h>

#include "base/text.h"
#include "config/names.h"
#include "config/topology.h"

namespace sidepost::config {
namespace {

Result<Address> ParseUnixPath(std::string_view path) {
  constexpr std::size_t kMaxPathBytes = sizeof(sockaddr_un::sun_path) - 1;
  if (path.starts_with("///")) path.remove_prefix(2);
  if (!path.starts_with('/') || path.starts_with("//") || ToPrintable(path) != path) {
    return MakeError(ErrorKind::kInvalid,
                     "a socket needs an absolute path, such as unix:/run/app.sock");
  }
  if (path.size() > kMaxPathBytes) {
    return MakeError(ErrorKind::kInvalid, "a socket's path is limited to {} bytes", kMaxPathBytes);
  }
  return Address{.unix_path = std::string(path)};
}

std::optional<in6_addr> ParseIpv6(const std::string& host) {
  in6_addr address{};
  if (inet_pton(AF_INET6, host.c_str(), &address) != 1) return std::nullopt;
  return address;
}

}  // namespace

Result<Address> Address::Parse(std::string_view text) {
  constexpr std::string_view kUnixPrefix = "unix:";
  constexpr std::size_t kMaxHostBytes = 253;
  if (text.starts_with(kUnixPrefix)) return ParseUnixPath(text.substr(kUnixPrefix.size()));
  if (text.contains("://")) {
    return MakeError(ErrorKind::kInvalid, "write host:port without a scheme such as http://");
  }
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || colon == 0) {
    return MakeError(ErrorKind::kInvalid, "write host:port, such as 127.0.0.1:7420");
  }
  const auto port = ParseInteger<std::uint16_t>(text.substr(colon + 1));
  if (!port) return MakeError(ErrorKind::kInvalid, "the port must be a number from 0 to 65535");

  std::string host = ToLowercase(text.substr(0, colon));
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);
  const bool is_valid = is_bracketed ? ToPrintable(host) == host && ParseIpv6(host).has_value()
                                     : HasOnlyTopicCharacters(host) && host.size() <= kMaxHostBytes;
  if (!is_valid) {
    return MakeError(
        ErrorKind::kInvalid,
        "the host must be a name or an IP address; enclose IPv6 in brackets: \"[::1]:7420\"");
  }
  return Address{.host = host, .port = *port};
}

std::string Address::ToString() const {
  if (!unix_path.empty()) return "unix:" + unix_path;
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

bool Address::IsLocal() const {
  if (!unix_path.empty() || host == "localhost") return true;
  if (const auto ipv6 = ParseIpv6(host)) return IN6_IS_ADDR_LOOPBACK(&*ipv6);
  in_addr ipv4{};
  return inet_pton(AF_INET, host.c_str(), &ipv4) == 1 && host.starts_with("127.");
}

}  // namespace sidepost::config
