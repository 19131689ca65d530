#pragma once

// Dead letters are written by the SQL functions insert_outbox_dead_letter() and
// insert_inbox_dead_letter().

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace sidepost::dead_letters {

inline constexpr std::string_view kRetryExhausted = "RETRY_EXHAUSTED";
inline constexpr std::string_view kRejected = "REJECTED";
inline constexpr std::string_view kDeserializationError = "DESERIALIZATION_ERROR";
inline constexpr std::string_view kTypeUnresolved = "TYPE_UNRESOLVED";
inline constexpr std::string_view kTypeMismatch = "TYPE_MISMATCH";
inline constexpr std::string_view kTransportNonRetriable = "TRANSPORT_NON_RETRIABLE";
inline constexpr std::string_view kOutcomeConflict = "OUTCOME_CONFLICT";
inline constexpr std::string_view kIdConflict = "ID_CONFLICT";
inline constexpr std::array kDeadLetterReasons{kRetryExhausted,       kRejected,
                                               kDeserializationError, kTypeUnresolved,
                                               kTypeMismatch,         kTransportNonRetriable,
                                               kOutcomeConflict,      kIdConflict};

// Stored error messages are truncated to this size.
inline constexpr std::size_t kMaxErrorBytes = 4096;

// Adds `count` to `sidepost_dead_letters_total`. An empty `handler` means the outbox. Call it with
// a `count` of 0 at start-up, so that the series exists and an alert detects its first increase.
void CountDeadLetters(std::string_view topic, std::string_view handler, std::string_view reason,
                      std::uint64_t count = 1);

}  // namespace sidepost::dead_letters
