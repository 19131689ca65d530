#include "api/listener.h"

#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <iterator>
#include <utility>

#include "api/health.pb.h"
#include "base/text.h"
#include "delivery/grpc_credentials.h"
#include "telemetry/log.h"

namespace sidepost::api {
namespace {

constexpr int kMaxCallsPerConnection = 1024;
constexpr int kMaxThreads = 256;
constexpr std::size_t kMaxBufferedBytes = 256 << 20;  // Above it, gRPC rejects new connections.

// gRPC reports the cause of a failed BuildAndStart() only in its log. While this is set,
// HandleGrpcLogEntry() stores the thread's first log message in it.
thread_local std::string* startup_error = nullptr;  // NOLINT(*-non-const-global-variables)

void HandleGrpcLogEntry(gpr_log_func_args* entry) {
  if (startup_error == nullptr) {
    telemetry::LogWarning("gRPC: {}", entry->message);
  } else if (startup_error->empty()) {
    *startup_error = entry->message;
  }
}

std::string ExtractOsError(std::string_view log_message) {
  constexpr std::string_view kPrefix = "os_error:\"";
  if (const std::size_t offset = log_message.rfind(kPrefix); offset != std::string_view::npos) {
    log_message.remove_prefix(offset + kPrefix.size());
    return ToLowercase(log_message.substr(0, log_message.find('"')));
  }
  return ToPrintable(log_message, 300);
}

// gRPC unlinks an existing socket file before binding, even if another server is listening on it.
bool IsUnixSocketInUse(const std::string& unix_path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  unix_path.copy(std::data(address.sun_path), sizeof(address.sun_path) - 1);
  const int socket_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  // NOLINTNEXTLINE(*-reinterpret-cast)
  const bool is_connected =
      connect(socket_fd, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0;
  close(socket_fd);
  return is_connected;
}

}  // namespace

Result<Listener> StartListener(grpc::ServerBuilder& builder, std::string_view setting_name,
                               config::Address address,
                               const std::optional<config::TlsSettings>& tls) {
  const auto make_listen_error = [&](std::string_view cause) {
    return MakeError(ErrorKind::kConflict, "{}: cannot listen on {}: {}", setting_name,
                     ToPrintable(address.ToString()), cause);
  };
  if (!address.unix_path.empty() && IsUnixSocketInUse(address.unix_path)) {
    return make_listen_error("address already in use");
  }
  int port = 0;
  const auto credentials =
      SP_TRY(delivery::LoadServerCredentials(address.unix_path.empty() ? tls : std::nullopt));
  builder.AddListeningPort(address.ToString(), credentials, &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  if (!address.IsLocal()) {
    // Keepalive pings detect a remote peer that fails without closing its connection.
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  }
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.SetResourceQuota(
      grpc::ResourceQuota().Resize(kMaxBufferedBytes).SetMaxThreads(kMaxThreads));

  gpr_set_log_function(HandleGrpcLogEntry);
  std::string error_message;
  startup_error = &error_message;
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  startup_error = nullptr;
  if (server == nullptr) return make_listen_error(ExtractOsError(error_message));
  if (address.unix_path.empty()) address.port = static_cast<std::uint16_t>(port);
  return Listener{.server = std::move(server), .address = std::move(address)};
}

grpc::ServerBuilder CreateServerBuilder() {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::health::v1::HealthCheckRequest::descriptor();  // Links the descriptor for reflection.
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  return {};
}

}  // namespace sidepost::api
