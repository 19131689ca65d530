#include "support/wait.h"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <thread>

namespace sidepost::test {

bool TryWaitUntil(const std::function<bool()>& condition, Millis timeout) {
  const Stopwatch stopwatch;
  for (Millis interval = 1ms; !condition(); interval = std::min(2 * interval, 50ms)) {
    if (stopwatch.GetElapsedTime() >= timeout) return false;
    std::this_thread::sleep_for(interval);
  }
  return true;
}

void WaitUntil(std::string_view description, const std::function<bool()>& condition,
               Millis timeout) {
  if (!TryWaitUntil(condition, timeout)) {
    throw std::runtime_error("timed out waiting until " + std::string(description));
  }
}

bool RemainsTrueFor(const std::function<bool()>& condition, Millis period) {
  return !TryWaitUntil([&] { return !condition(); }, period);
}

}  // namespace sidepost::test
