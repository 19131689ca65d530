#pragma once

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "postgres/rows.h"
#include "postgres/statement.h"

namespace sidepost::postgres {

// Identifies a statement of a Batch, and its result in the BatchResults.
enum class StatementId : std::size_t {};

// Statements for one round trip and one transaction:
//
//   Batch batch;
//   const StatementId cursor = batch.Add(sql::kLoadCursor, revision);
//   const BatchResults results = SP_TRY(database.RunBatch(batch));
//   results[cursor].front().GetInt("last_read");
class Batch {
 public:
  StatementId Add(Statement statement) {
    statements_.push_back(std::move(statement));
    return StatementId{statements_.size() - 1};
  }

  template <typename... Args>
  StatementId Add(std::string_view sql, Args&&... args) {
    return Add(Statement(sql, std::forward<Args>(args)...));
  }

  // Adds a statement that runs before those of Add(), and whose result is discarded.
  void AddPrecondition(Statement statement) { preconditions_.push_back(std::move(statement)); }

  [[nodiscard]] bool empty() const { return statements_.empty(); }
  [[nodiscard]] const std::vector<Statement>& preconditions() const { return preconditions_; }
  [[nodiscard]] const std::vector<Statement>& statements() const { return statements_; }

 private:
  std::vector<Statement> preconditions_;
  std::vector<Statement> statements_;
};

class BatchResults {
 public:
  explicit BatchResults(std::vector<Rows> results) : results_(std::move(results)) {}

  const Rows& operator[](StatementId id) const { return results_.at(std::to_underlying(id)); }

 private:
  std::vector<Rows> results_;
};

}  // namespace sidepost::postgres
