#include "migration/index_builder.h"

#include <fmt/core.h>

#include <optional>
#include <utility>

#include "migration/connection_options.h"
#include "migration/index_builder.sql.h"
#include "migration/versions.h"
#include "telemetry/log.h"

namespace sidepost::migration {
namespace {

struct IndexState {
  std::optional<bool> is_valid;  // Unset if the index does not exist.
  bool is_table_busy;
};

Result<IndexState> ReadIndexState(postgres::Connection& database, const ConcurrentIndex& index) {
  const postgres::Rows rows = SP_TRY(database.Query(sql::kReadIndexState, index.name, index.table));
  return IndexState{.is_valid = rows.front().GetOptional<bool>("is_valid"),
                    .is_table_busy = rows.front().GetBool("is_table_busy")};
}

}  // namespace

Result<std::vector<std::string>> ListPendingIndexes(postgres::Connection& database) {
  std::vector<std::string> names;
  for (const ConcurrentIndex& index : ListConcurrentIndexes()) {
    if (SP_TRY(ReadIndexState(database, index)).is_valid != true) names.emplace_back(index.name);
  }
  return names;
}

// Behind a pooler there is no session lock, so two processes that pass the is_table_busy check at
// the same moment can deadlock. That aborts one build and leaves an invalid index, which the next
// call replaces.
Result<bool> BuildPendingIndexes(const config::Topology& topology,
                                 const std::function<bool()>& should_wait) {
  postgres::Options options = BuildConnectionOptions(topology, "index");
  postgres::Connection catalog(options);
  options.timeout = postgres::kNoTimeout;
  postgres::Connection builder(std::move(options));
  if (SP_TRY(ListPendingIndexes(catalog)).empty()) return true;
  if (!catalog.pooled() &&
      !SP_TRY(builder.Query(sql::kTryLockIndexBuilds)).front().GetBool("is_locked")) {
    return false;
  }
  for (const ConcurrentIndex& index : ListConcurrentIndexes()) {
    const IndexState state = SP_TRY(ReadIndexState(catalog, index));
    if (state.is_valid == true || state.is_table_busy) continue;
    telemetry::LogInfo("building index {}", index.name);
    if (state.is_valid.has_value()) {
      SP_TRY(builder.RunScript(fmt::format(sql::kDropIndex, index.name), should_wait));
    }
    SP_TRY(builder.RunScript(
        fmt::format(sql::kCreateIndex, index.name, index.table, index.definition), should_wait));
    telemetry::LogInfo("built index {}", index.name);
  }
  return SP_TRY(ListPendingIndexes(catalog)).empty();
}

}  // namespace sidepost::migration
