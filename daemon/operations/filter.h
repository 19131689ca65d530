#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"
#include "operations/session.h"
#include "postgres/statement.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::operations {

// A validated request filter, bound as the first parameters of a statement. filter.fragments.sql
// names those parameters.
class Filter {
 public:
  // Fails if a field is invalid or is one of `unsupported_fields`. Errors name `operation_name`.
  static Result<Filter> Parse(const v1::Filter& fields, std::string_view operation_name,
                              std::initializer_list<std::string_view> unsupported_fields = {});

  // Fails if the handler is unknown, or if the id is neither a UUID nor stored, so that a typo is
  // distinguishable from an empty result. Call it inside a transaction.
  Status ValidateReferences(Session& session) const;

  // Fails if the id is set and is not a UUID. Call it once the id has matched no row.
  [[nodiscard]] Status ValidateUnmatchedId() const;

  // Binds the filter's fields, then `args` as @kArg1@, @kArg2@ and so on.
  template <typename... Args>
  [[nodiscard]] postgres::Statement BuildStatement(std::string_view sql, Args&&... args) const {
    postgres::Statement statement(sql);
    BindFields(statement);
    (statement.Bind(std::forward<Args>(args)), ...);
    return statement;
  }

 private:
  void BindFields(postgres::Statement& statement) const;

  v1::Filter fields_;
};

// Fails with kNotFound unless the handler is registered. Call it inside a transaction.
Result<std::int32_t> FindHandlerId(Session& session, const std::string& name);

}  // namespace sidepost::operations
