#include "console/authenticator.h"

#include <fmt/core.h>
#include <openssl/crypto.h>

#include <cstdint>
#include <string_view>

#include "base/text.h"

namespace sidepost::console {
namespace {

bool IsEqualConstantTime(std::string_view candidate, std::string_view secret) {
  return candidate.size() == secret.size() &&
         CRYPTO_memcmp(candidate.data(), secret.data(), secret.size()) == 0;
}

// Returns the port in the Host header, or std::nullopt unless the host is loopback. Behind a tunnel
// it differs from the listening port.
std::optional<std::uint16_t> ParseLoopbackHostPort(const http::Request& request) {
  const std::string host = ToLowercase(request.GetHeader("host"));
  for (const std::string name : {"127.0.0.1", "localhost", "[::1]"}) {
    if (host == name) return 80;
    if (host.starts_with(name + ":")) {
      return ParseInteger<std::uint16_t>(std::string_view(host).substr(name.size() + 1));
    }
  }
  return std::nullopt;
}

// The cookie name includes the port, so that two consoles do not overwrite each other's cookie.
std::string BuildCookiePrefix(const http::Request& request) {
  return fmt::format("sidepost-{}=", ParseLoopbackHostPort(request).value_or(0));
}

}  // namespace

std::optional<http::Response> Authenticator::CheckRequest(const http::Request& request,
                                                          bool is_api_request) const {
  if (!ParseLoopbackHostPort(request)) {
    return http::Response{.status = 403,
                          .body = "The Host header must be 127.0.0.1, localhost or [::1].\n"};
  }
  if (request.headers.contains("origin") &&
      request.GetHeader("origin") != fmt::format("http://{}", request.GetHeader("host"))) {
    return http::Response{.status = 403, .body = "Cross-origin requests are not allowed.\n"};
  }
  if (IsEqualConstantTime(request.GetQueryParameter("token"), token_) ||
      IsEqualConstantTime(request.GetHeader("authorization"), "Bearer " + token_) ||
      (!is_api_request && HasValidCookie(request))) {
    return std::nullopt;
  }
  return http::Response{
      .status = 401,
      .body = "The token is missing or invalid. Open the URL that `sidepost console` printed.\n",
      .headers = {{"WWW-Authenticate", "Bearer"}}};
}

std::string Authenticator::BuildCookie(const http::Request& request) const {
  return fmt::format("{}{}; Path=/; HttpOnly; SameSite=Lax", BuildCookiePrefix(request),
                     cookie_secret_);
}

bool Authenticator::HasValidCookie(const http::Request& request) const {
  const std::string_view cookies = request.GetHeader("cookie");
  const std::string prefix = BuildCookiePrefix(request);
  const std::size_t start = cookies.find(prefix);
  return start != std::string_view::npos &&
         IsEqualConstantTime(cookies.substr(start + prefix.size(), cookie_secret_.size()),
                             cookie_secret_);
}

}  // namespace sidepost::console
