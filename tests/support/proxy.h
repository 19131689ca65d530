#pragma once

#include <memory>

namespace sidepost::test {

// A listening socket on a free loopback port, on which the caller accepts connections.
class Listener {
 public:
  Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  int fd() const { return fd_; }
  int port() const { return port_; }

 private:
  int fd_;
  int port_ = 0;
};

// Forwards TCP from a free loopback port to another loopback port, and injects network faults.
class Proxy {
 public:
  explicit Proxy(int target_port);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  int port() const;

  // Permanently drops the traffic of the open connections without closing them. New connections
  // work, as after a route change.
  void BlackHoleOpenConnections();

  // The same, and also for new connections until RestoreForwarding.
  void BlackHoleAllConnections();
  void RestoreForwarding();

  // Closes the open connections.
  void CloseConnections();

  // Sets the port to which new connections are forwarded.
  void SetTargetPort(int target_port);

 private:
  class Forwarder;
  std::unique_ptr<Forwarder> forwarder_;
};

}  // namespace sidepost::test
