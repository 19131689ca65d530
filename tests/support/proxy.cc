#include "support/proxy.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <list>
#include <mutex>
#include <stdexcept>
#include <thread>

namespace sidepost::test {
namespace {

int CreateSocket() { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); }

sockaddr_in BuildLoopbackAddress(int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<uint16_t>(port));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

}  // namespace

// One proxied connection, with a thread for each direction.
class ProxyConnection {
 public:
  ProxyConnection(int client, int target_port, bool is_black_holed)
      : client_(client), is_black_holed_(is_black_holed) {
    if (is_black_holed) return;
    const sockaddr_in target = BuildLoopbackAddress(target_port);
    if (connect(server_, reinterpret_cast<const sockaddr*>(&target), sizeof target) != 0) {
      CloseConnections();
      return;
    }
    upstream_ = std::jthread([this] { ForwardBytes(client_, server_); });
    downstream_ = std::jthread([this] { ForwardBytes(server_, client_); });
  }
  ProxyConnection(const ProxyConnection&) = delete;
  ProxyConnection& operator=(const ProxyConnection&) = delete;

  ~ProxyConnection() {
    CloseConnections();
    upstream_ = {};
    downstream_ = {};
    close(client_);
    close(server_);
  }

  void BlackHole() { is_black_holed_ = true; }

  void CloseConnections() const {
    shutdown(client_, SHUT_RDWR);
    shutdown(server_, SHUT_RDWR);
  }

 private:
  void ForwardBytes(int source_fd, int destination_fd) {
    const int enabled = 1;
    setsockopt(destination_fd, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);
    std::array<char, 65536> buffer{};
    while (true) {
      const ssize_t size = recv(source_fd, buffer.data(), buffer.size(), 0);
      if (is_black_holed_) return;
      if (size <= 0 ||
          send(destination_fd, buffer.data(), static_cast<size_t>(size), MSG_NOSIGNAL) != size) {
        CloseConnections();
        return;
      }
    }
  }

  const int client_;
  const int server_ = CreateSocket();
  std::atomic<bool> is_black_holed_;
  std::jthread upstream_;
  std::jthread downstream_;
};

Listener::Listener() : fd_(CreateSocket()) {
  sockaddr_in address = BuildLoopbackAddress(0);
  auto* generic_address = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(fd_, generic_address, size) != 0 || listen(fd_, SOMAXCONN) != 0 ||
      getsockname(fd_, generic_address, &size) != 0) {
    throw std::runtime_error("cannot listen on loopback");
  }
  port_ = ntohs(address.sin_port);
}

Listener::~Listener() { close(fd_); }

class Proxy::Forwarder {
 public:
  explicit Forwarder(int port) : target_port(port) {}

  Listener listener;
  std::mutex mutex;  // Guards the three members below.
  int target_port;
  bool is_black_holed = false;
  std::list<ProxyConnection> connections;

 private:
  void AcceptConnections(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      pollfd poll_fd{.fd = listener.fd(), .events = POLLIN, .revents = 0};
      if (poll(&poll_fd, 1, 20) <= 0) continue;
      const int client = accept4(listener.fd(), nullptr, nullptr, SOCK_CLOEXEC);
      const std::scoped_lock lock(mutex);
      if (client >= 0) connections.emplace_back(client, target_port, is_black_holed);
    }
  }

  std::jthread acceptor_{[this](const std::stop_token& stop) { AcceptConnections(stop); }};
};

Proxy::Proxy(int target_port) : forwarder_(std::make_unique<Forwarder>(target_port)) {}

Proxy::~Proxy() = default;

int Proxy::port() const { return forwarder_->listener.port(); }

void Proxy::BlackHoleOpenConnections() {
  const std::scoped_lock lock(forwarder_->mutex);
  for (auto& connection : forwarder_->connections) connection.BlackHole();
}

void Proxy::BlackHoleAllConnections() {
  const std::scoped_lock lock(forwarder_->mutex);
  forwarder_->is_black_holed = true;
  for (auto& connection : forwarder_->connections) connection.BlackHole();
}

void Proxy::RestoreForwarding() {
  const std::scoped_lock lock(forwarder_->mutex);
  forwarder_->is_black_holed = false;
}

void Proxy::CloseConnections() {
  const std::scoped_lock lock(forwarder_->mutex);
  forwarder_->connections.clear();
}

void Proxy::SetTargetPort(int target_port) {
  const std::scoped_lock lock(forwarder_->mutex);
  forwarder_->target_port = target_port;
}

}  // namespace sidepost::test
