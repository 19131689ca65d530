#pragma once

#include <optional>
#include <string>

#include "base/random.h"
#include "http/server.h"

namespace sidepost::console {

// Authenticates console requests. Binding to loopback is not sufficient: other local users can
// connect, and so can any web page that is open in the operator's browser.
//
// API requests require the token. Static files, which the browser requests without an Authorization
// header, also accept a cookie. The cookie holds a separate secret, because browsers send cookies
// to every port of a host.
class Authenticator {
 public:
  [[nodiscard]] const std::string& token() const { return token_; }

  // Returns the error response if `request` is rejected, or std::nullopt if it is allowed.
  [[nodiscard]] std::optional<http::Response> CheckRequest(const http::Request& request,
                                                           bool is_api_request) const;

  // Returns the Set-Cookie value for an authenticated request.
  [[nodiscard]] std::string BuildCookie(const http::Request& request) const;

 private:
  [[nodiscard]] bool HasValidCookie(const http::Request& request) const;

  std::string token_ = GenerateRandomHex(16);
  std::string cookie_secret_ = GenerateRandomHex(16);
};

}  // namespace sidepost::console
