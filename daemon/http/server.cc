#include "http/server.h"

#include <fmt/format.h>
#include <microhttpd.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/handle.h"
#include "base/text.h"

namespace sidepost::http {
namespace {

constexpr unsigned kMaxConnections = 512;
constexpr std::size_t kMaxHeaderBytes = 32UL * 1024;
constexpr unsigned kIdleTimeoutSeconds = 10;

// Binds the socket here, because libmicrohttpd does not report the cause of a failed bind.
Result<int> OpenListenSocket(const ServerOptions& options) {
  const auto make_error = [&](ErrorKind kind, std::string_view cause) {
    return MakeError(kind, "cannot listen on {}:{}: {}", options.host, options.port, cause);
  };
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const std::string port = std::to_string(options.port);
  if (const int code = getaddrinfo(options.host.c_str(), port.c_str(), &hints, &found); code != 0) {
    return make_error(ErrorKind::kInvalid, gai_strerror(code));
  }
  const Handle<addrinfo, freeaddrinfo> address(found);

  const int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int enabled = 1;
  if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled) == 0 &&
      bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0) {
    return fd;
  }
  const int code = errno;
  if (fd >= 0) close(fd);
  if (code == EADDRINUSE) {
    return make_error(
        ErrorKind::kConflict,
        "the port is already in use; stop the process that is bound to it, or choose another port");
  }
  return make_error(ErrorKind::kInvalid, std::generic_category().message(code));
}

Request::Fields CollectFields(MHD_Connection* connection, MHD_ValueKind value_kind) {
  Request::Fields fields;
  const auto add_field = [](void* context, MHD_ValueKind kind, const char* key,
                            std::size_t key_size, const char* value, std::size_t value_size) {
    std::string name(key, key_size);
    const std::string_view text = value == nullptr ? "" : std::string_view(value, value_size);
    if (kind == MHD_HEADER_KIND) name = ToLowercase(name);
    const auto [field, is_inserted] =
        static_cast<Request::Fields*>(context)->try_emplace(name, text);
    if (!is_inserted && kind == MHD_HEADER_KIND) field->second.append(", ").append(text);
    return MHD_YES;
  };
  MHD_get_connection_values_n(connection, value_kind, add_field, &fields);
  return fields;
}

MHD_Result SendResponse(MHD_Connection* connection, Response response) {
  const Handle<MHD_Response, MHD_destroy_response> mhd_response(MHD_create_response_from_buffer(
      response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY));
  if (!mhd_response) return MHD_NO;
  response.headers.emplace_back("Content-Type", response.content_type);
  for (const auto& [name, value] : response.headers) {
    // libmicrohttpd rejects a line break in `name` or `value`.
    if (MHD_add_response_header(mhd_response.get(), name.c_str(), value.c_str()) == MHD_NO)
      return MHD_NO;
  }
  return MHD_queue_response(connection, response.status, mhd_response.get());
}

// The state of a request whose body has not been fully received.
struct PendingRequest {
  std::string body;
  bool is_too_large = false;
};

void DeletePendingRequest(void* /*server*/, MHD_Connection* /*connection*/, void** pending,
                          MHD_RequestTerminationCode /*reason*/) {
  std::default_delete<PendingRequest>()(
      static_cast<PendingRequest*>(std::exchange(*pending, nullptr)));
}

std::string_view FindField(const Request::Fields& fields, std::string_view name) {
  const auto found = fields.find(name);
  return found == fields.end() ? std::string_view() : found->second;
}

}  // namespace

std::string_view Request::GetQueryParameter(std::string_view name) const {
  return FindField(query, name);
}

std::string_view Request::GetHeader(std::string_view lower_case_name) const {
  return FindField(headers, lower_case_name);
}

struct Server::State {
  // libmicrohttpd calls this once for the headers, once for each chunk of the body, and once at the
  // end of the request.
  static MHD_Result OnRequest(void* self, MHD_Connection* connection, const char* path,
                              const char* method, const char* /*version*/, const char* chunk,
                              std::size_t* chunk_size, void** context) {
    const State& state = *static_cast<State*>(self);
    if (*context == nullptr) {
      *context = std::make_unique<PendingRequest>().release();
      return MHD_YES;
    }
    PendingRequest& pending = *static_cast<PendingRequest*>(*context);
    if (const std::size_t size = std::exchange(*chunk_size, 0); size > 0) {
      pending.is_too_large =
          pending.is_too_large || pending.body.size() + size > state.max_body_bytes;
      if (!pending.is_too_large) pending.body.append(chunk, size);
      return MHD_YES;
    }
    if (pending.is_too_large) {
      return SendResponse(connection,
                          {.status = 413,
                           .body = fmt::format("the request body exceeds the limit of {} bytes\n",
                                               state.max_body_bytes)});
    }
    return SendResponse(
        connection, state.handler({.method = std::string_view(method) == "HEAD" ? "GET" : method,
                                   .path = path,
                                   .query = CollectFields(connection, MHD_GET_ARGUMENT_KIND),
                                   .headers = CollectFields(connection, MHD_HEADER_KIND),
                                   .body = std::move(pending.body)}));
  }

  Handler handler;
  std::size_t max_body_bytes = 0;
  // Declared last, so that its threads stop before `handler` is destroyed.
  Handle<MHD_Daemon, MHD_stop_daemon> daemon;
};

Result<Server> Server::Start(const ServerOptions& options, Handler handler) {
  auto state = std::make_unique<State>();
  state->handler = std::move(handler);
  state->max_body_bytes = options.max_body_bytes;
  const int socket = SP_TRY(OpenListenSocket(options));
  // clang-format off
  state->daemon.reset(MHD_start_daemon(
      MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr,
      &State::OnRequest, state.get(),
      MHD_OPTION_LISTEN_SOCKET, socket,
      MHD_OPTION_THREAD_POOL_SIZE, options.thread_count > 1 ? options.thread_count : 0U,
      MHD_OPTION_CONNECTION_LIMIT, kMaxConnections,
      MHD_OPTION_CONNECTION_MEMORY_LIMIT, kMaxHeaderBytes,
      MHD_OPTION_CONNECTION_TIMEOUT, kIdleTimeoutSeconds,
      MHD_OPTION_NOTIFY_COMPLETED, &DeletePendingRequest, nullptr,
      MHD_OPTION_END));
  // clang-format on
  if (!state->daemon)
    return MakeError(ErrorKind::kInternal, "cannot start the HTTP server's threads");
  return Server(std::move(state));
}

Server::Server(std::unique_ptr<State> state) : state_(std::move(state)) {}
Server::Server(Server&& other) noexcept = default;
Server& Server::operator=(Server&& other) noexcept = default;
Server::~Server() = default;

std::uint16_t Server::port() const {
  return MHD_get_daemon_info(state_->daemon.get(), MHD_DAEMON_INFO_BIND_PORT)->port;
}

}  // namespace sidepost::http
