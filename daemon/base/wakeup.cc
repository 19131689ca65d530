#include "base/wakeup.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/check.h"

namespace sidepost {

Wakeup::Wakeup() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) { SP_CHECK(fd_ >= 0); }

Wakeup::~Wakeup() { close(fd_); }

void Wakeup::Notify() const { eventfd_write(fd_, 1); }

void Wakeup::Wait(Duration timeout, int other_fd) const {
  const std::chrono::nanoseconds timeout_ns = std::max(timeout, Duration(0));
  const timespec poll_timeout{.tv_sec = timeout_ns / std::chrono::seconds(1),
                              .tv_nsec = (timeout_ns % std::chrono::seconds(1)).count()};
  std::array<pollfd, 2> fds{{{.fd = fd_, .events = POLLIN, .revents = 0},
                             {.fd = other_fd, .events = POLLIN, .revents = 0}}};
  ppoll(fds.data(), fds.size(), &poll_timeout, nullptr);
  eventfd_t count = 0;
  if (fds[0].revents != 0) eventfd_read(fd_, &count);
}

}  // namespace sidepost
