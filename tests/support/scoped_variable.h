#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace sidepost::test {

// Sets an environment variable, or unsets it if `value` is null, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* previous_value = std::getenv(name)) previous_value_ = previous_value;
    SetValue(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { SetValue(previous_value_ ? previous_value_->c_str() : nullptr); }

 private:
  void SetValue(const char* value) const {
    value == nullptr ? unsetenv(name_) : setenv(name_, value, 1);
  }

  const char* name_;
  std::optional<std::string> previous_value_;
};

}  // namespace sidepost::test
