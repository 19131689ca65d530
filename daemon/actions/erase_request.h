#pragma once

// Validates an EraseRequest, divides its keys into chunks, and redacts it for the audit log.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "operations/filter.h"
#include "postgres/statement.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::actions {

inline constexpr int kMaxErasedKeys = 100'000;
inline constexpr std::string_view kRedactedKey = "[erased]";

// The rows that one series of statements erases: those of the filter's id, or of `keys`.
struct EraseTarget {
  operations::Filter filter;
  std::vector<std::string> keys;  // Decoded and distinct.

  // Binds the parameters of @kErasableRows@.
  [[nodiscard]] postgres::Statement BuildStatement(
      std::string_view sql, std::optional<std::int32_t> row_limit = std::nullopt,
      std::optional<std::int64_t> before_seq = std::nullopt) const;
};

// Returns at least one target.
Result<std::vector<EraseTarget>> ParseEraseTargets(const v1::EraseRequest& request);

// Returns `filter.key` or `keys`, as written in the request.
std::vector<std::string_view> ListRequestedKeys(const v1::EraseRequest& request);

// Removes the keys, also from `intent.why`. They are personal data, and must not be audited.
v1::EraseRequest RedactKeys(const v1::EraseRequest& request);

}  // namespace sidepost::actions
