#pragma once

// Recoverable failures are returned as Result values. Violated invariants abort (base/check.h).

#include <fmt/core.h>

#include <cstdint>
#include <expected>
#include <string>
#include <utility>

namespace sidepost {

enum class ErrorKind : std::uint8_t {
  kInvalid,      // The input is malformed or out of range.
  kNotFound,     // The requested resource does not exist.
  kConflict,     // The request conflicts with the current state.
  kDenied,       // Authentication or authorization failed.
  kUnavailable,  // Transient; a retry may succeed. The outcome of a write is unknown.
  kStale,        // A lease was lost or the database lost commits; reload cached state.
  kInternal,
};

struct Error {
  ErrorKind kind = ErrorKind::kInternal;
  std::string message;  // States the cause and the fix. Never contains a payload or a secret.
};

template <typename T>
using Result = std::expected<T, Error>;
using Status = Result<void>;

template <typename... Args>
std::unexpected<Error> MakeError(ErrorKind kind, fmt::format_string<Args...> format,
                                 Args&&... args) {
  return std::unexpected(
      Error{.kind = kind, .message = fmt::format(format, std::forward<Args>(args)...)});
}

}  // namespace sidepost

// Evaluates to the value of a Result, or returns its error from the enclosing function.
#define SP_TRY(...) SP_TRY_NUMBERED(__COUNTER__, __VA_ARGS__)

// `number` makes the variable name unique, so that uses of SP_TRY can nest.
#define SP_TRY_NUMBERED(number, ...) SP_TRY_EXPANDED(number, __VA_ARGS__)
#define SP_TRY_EXPANDED(number, ...)                                                          \
  __extension__({                                                                             \
    auto try_result_##number = (__VA_ARGS__);                                                 \
    if (!try_result_##number) return std::unexpected(std::move(try_result_##number).error()); \
    std::move(try_result_##number).value();                                                   \
  })
