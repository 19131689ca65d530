#include "console/console.h"

#include <fmt/core.h>

#include <memory>
#include <set>
#include <string_view>
#include <utility>

#include "console/api.h"
#include "console/authenticator.h"
#include "console/web.h"

namespace sidepost::console {
namespace {

constexpr std::string_view kApiPathPrefix = "/api/";

// Enough that requests to an unresponsive database leave threads for the other services.
constexpr unsigned kThreadCount = 8;
constexpr std::size_t kMaxRequestBytes = 64UL * 1024;

// With Trusted Types required and no policy allowed, the browser never parses a string as HTML.
constexpr std::string_view kContentSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

unsigned ToHttpStatus(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalid:
      return 400;
    case ErrorKind::kNotFound:
      return 404;
    case ErrorKind::kConflict:
      return 409;
    case ErrorKind::kDenied:  // Postgres denied the console's role, not the client.
    case ErrorKind::kUnavailable:
    case ErrorKind::kStale:
      return 503;
    case ErrorKind::kInternal:
      break;
  }
  return 500;
}

std::string GetContentType(std::string_view name) {
  const std::string_view extension = name.substr(name.rfind('.') + 1);
  if (extension == "svg") return "image/svg+xml";
  return fmt::format("text/{}; charset=utf-8", extension == "js" ? "javascript" : extension);
}

http::Response ServeFile(const Authenticator& authenticator, const http::Request& request) {
  for (const auto& [path, content] : web::kFiles) {
    if (path != (request.path == "/" ? "/index.html" : request.path)) continue;
    return {.content_type = GetContentType(path),
            .body = std::string(content),
            .headers = {{"Set-Cookie", authenticator.BuildCookie(request)}}};
  }
  return {.status = 404, .body = "Page not found.\n"};
}

http::Response ServeApi(Api& api, const http::Request& request) {
  auto json = api.Call(request.path.substr(kApiPathPrefix.size()),
                       request.GetQueryParameter("service"), request.body);
  if (!json)
    return {.status = ToHttpStatus(json.error().kind), .body = json.error().message + "\n"};
  return {.content_type = "application/json", .body = *std::move(json)};
}

http::Response HandleRequest(const Authenticator& authenticator, Api& api,
                             const http::Request& request) {
  const bool is_api_request = request.path.starts_with(kApiPathPrefix);
  if (auto rejection = authenticator.CheckRequest(request, is_api_request))
    return *std::move(rejection);
  const std::string method = is_api_request ? "POST" : "GET";
  if (request.method != method) {
    return {.status = 405, .body = "Use " + method + " here.\n", .headers = {{"Allow", method}}};
  }
  return is_api_request ? ServeApi(api, request) : ServeFile(authenticator, request);
}

}  // namespace

Result<Console> StartConsole(std::span<const config::Topology> services, std::uint16_t port) {
  std::set<std::string_view> names;
  for (const auto& topology : services) {
    if (!names.insert(topology.service).second) {
      return MakeError(ErrorKind::kInvalid,
                       "two topology files define the service {}; pass each service once",
                       topology.service);
    }
  }
  const Authenticator authenticator;
  const auto handler = [authenticator,
                        api = std::make_shared<Api>(services)](const http::Request& request) {
    http::Response response = HandleRequest(authenticator, *api, request);
    response.headers.emplace_back("Content-Security-Policy", kContentSecurityPolicy);
    response.headers.emplace_back("Cache-Control", "no-store");
    response.headers.emplace_back("Cross-Origin-Resource-Policy", "same-origin");
    response.headers.emplace_back("Referrer-Policy", "same-origin");
    response.headers.emplace_back("X-Content-Type-Options", "nosniff");
    return response;
  };
  const http::ServerOptions options{.host = "127.0.0.1",
                                    .port = port,
                                    .thread_count = kThreadCount,
                                    .max_body_bytes = kMaxRequestBytes};
  auto server = SP_TRY(http::Server::Start(options, handler));
  auto url =
      fmt::format("http://{}:{}/?token={}", options.host, server.port(), authenticator.token());
  return Console{.server = std::move(server), .url = std::move(url)};
}

}  // namespace sidepost::console
