#pragma once

#include <source_location>
#include <string_view>

namespace sidepost {

// Writes `description` and its source location to stderr, then aborts the process.
[[noreturn]] void AbortOnFailedCheck(
    std::string_view description, std::source_location location = std::source_location::current());

}  // namespace sidepost

// Asserts an invariant of the program, in release builds too. Never apply it to stored data or
// external input: a row or record that fails a check would abort every replica that reads it.
#define SP_CHECK(...) ((__VA_ARGS__) ? void() : ::sidepost::AbortOnFailedCheck(#__VA_ARGS__))
