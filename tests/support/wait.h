// Waiting on conditions. Like every helper in this directory, these report a failure by throwing,
// which fails the running test.
#pragma once

#include <chrono>
#include <functional>
#include <string_view>

namespace sidepost::test {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using Millis = std::chrono::milliseconds;

// Long enough for a loaded machine or a sanitizer. A passing test never reaches it.
inline constexpr Millis kDefaultTimeout = 60s;

// Polls until `condition` holds; false if it did not within `timeout`.
[[nodiscard]] bool TryWaitUntil(const std::function<bool()>& condition,
                                Millis timeout = kDefaultTimeout);

// The same, but throws "timed out waiting until <description>".
void WaitUntil(std::string_view description, const std::function<bool()>& condition,
               Millis timeout = kDefaultTimeout);

// Polls for all of `period`; false as soon as `condition` does not hold.
[[nodiscard]] bool RemainsTrueFor(const std::function<bool()>& condition, Millis period);

class Stopwatch {
 public:
  Millis GetElapsedTime() const {
    return std::chrono::duration_cast<Millis>(std::chrono::steady_clock::now() - start_);
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace sidepost::test
