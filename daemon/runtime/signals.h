#pragma once

#include <csignal>
#include <ctime>

#include "base/time.h"

namespace sidepost::runtime {

// Blocks SIGTERM and SIGINT in this thread and those that it starts, so that they can be waited
// for.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  void Wait() const {
    int signal_number = 0;
    sigwait(&signals_, &signal_number);
  }

  // Returns whether one was received within `timeout`.
  [[nodiscard]] bool WaitFor(std::chrono::seconds timeout) const {
    const timespec interval{.tv_sec = timeout.count(), .tv_nsec = 0};
    return sigtimedwait(&signals_, nullptr, &interval) > 0;
  }

 private:
  sigset_t signals_{};
};

}  // namespace sidepost::runtime
