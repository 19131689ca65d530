#pragma once

#include "base/time.h"

namespace sidepost {

// An auto-reset event with one waiting thread; any thread may notify it. If no thread is in Wait(),
// Notify() makes the next Wait() return immediately.
class Wakeup {
 public:
  Wakeup();
  Wakeup(const Wakeup&) = delete;
  Wakeup& operator=(const Wakeup&) = delete;
  ~Wakeup();

  void Notify() const;

  // Returns when notified, when `other_fd` (if any) is readable, or after `timeout`.
  void Wait(Duration timeout, int other_fd = -1) const;

  // An eventfd: a C library may notify by writing a 64-bit 1 to it.
  [[nodiscard]] int fd() const { return fd_; }

 private:
  int fd_;
};

}  // namespace sidepost
