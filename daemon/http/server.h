#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace sidepost::http {

struct Request {
  using Fields = std::map<std::string, std::string, std::less<>>;

  std::string method;  // A HEAD request arrives as GET.
  std::string path;    // Percent-decoded, without the query string.
  Fields query;        // Percent-decoded.
  Fields headers;      // Names are lower case; repeated headers are joined with ", ".
  std::string body;

  // Each returns an empty view if the name is absent.
  [[nodiscard]] std::string_view GetQueryParameter(std::string_view name) const;
  [[nodiscard]] std::string_view GetHeader(std::string_view lower_case_name) const;
};

struct Response {
  unsigned status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body{};
  std::vector<std::pair<std::string, std::string>> headers{};
};

struct ServerOptions {
  std::string host{};
  std::uint16_t port = 0;          // 0 binds an ephemeral port.
  unsigned thread_count = 1;       // If > 1, the handler runs concurrently.
  std::size_t max_body_bytes = 0;  // A larger body is rejected with status 413.
};

// A small HTTP/1.1 server with its own thread pool. Limits: 512 connections, 32 KiB of request line
// and headers per connection, and a 10 s idle timeout. The destructor waits for running handlers.
class Server {
 public:
  using Handler = std::function<Response(const Request&)>;

  static Result<Server> Start(const ServerOptions& options, Handler handler);

  Server(Server&& other) noexcept;
  Server& operator=(Server&& other) noexcept;
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  [[nodiscard]] std::uint16_t port() const;

 private:
  struct State;
  explicit Server(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace sidepost::http
