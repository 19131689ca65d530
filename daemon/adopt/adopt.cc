#include "adopt/adopt.h"

#include <string>
#include <string_view>

#include "adopt/adopt.sql.h"
#include "adopt/row_mapping.h"
#include "adopt/trigger_sql.h"
#include "base/text.h"
#include "migration/connection_options.h"
#include "migration/upgrade_state.h"

namespace sidepost::adopt {
namespace {

// Must be called inside a transaction, because it sets search_path locally.
Result<AdoptedTable> DescribeTable(postgres::Connection& database, const std::string& schema,
                                   const std::string& table_name) {
  const std::string trigger_name = schema + "_adopt";
  SP_TRY(database.RunScript(sql::kResetSearchPath));
  const postgres::Rows matches = SP_TRY(database.Query(sql::kFindTable, table_name, trigger_name));
  if (matches.empty()) {
    return MakeError(ErrorKind::kNotFound,
                     "found no table {} outside schema {}; write SCHEMA.TABLE if it is not on the "
                     "role's search_path",
                     ToPrintable(table_name), schema);
  }
  const postgres::Row match = matches.front();
  AdoptedTable table{.name = match.Get<std::string>("qualified_name"),
                     .schema = schema,
                     .function_name = match.Get<std::string>("function_name"),
                     .is_partitioned = match.GetBool("is_partitioned"),
                     .columns = {}};
  const postgres::Rows columns =
      SP_TRY(database.Query(sql::kListColumns, match.GetInt("table_oid")));
  for (const postgres::Row row : columns) {
    table.columns.push_back({.name = row.Get<std::string>("name"),
                             .quoted_name = row.Get<std::string>("quoted_name"),
                             .type = row.Get<std::string>("type_name")});
  }
  return table;
}

}  // namespace

Result<std::string> AdoptTable(const config::Topology& topology, const Request& request) {
  postgres::Connection database(migration::BuildConnectionOptions(topology, "adopt"));
  // A trigger that writes to a missing schema would fail every insert into the table.
  if (request.apply && !request.undo) SP_TRY(migration::CheckSchema(database, topology));
  const bool has_routes = !topology.publish.empty();
  std::string script;
  SP_TRY(database.RunTransaction([&]() -> Status {
    const AdoptedTable table =
        SP_TRY(DescribeTable(database, topology.postgres.schema, request.table_name));
    if (request.undo) {
      script = BuildDropTriggerSql(table);
    } else {
      const RowMapping mapping = SP_TRY(BuildRowMapping(table, request.mapping, has_routes));
      // Otherwise the trigger would fail every insert into the table.
      if (request.apply && mapping.has_binary_key()) {
        SP_TRY(database.Query(sql::kRequireFinalizedSchema, std::string_view("a binary key")));
      }
      script = BuildCreateTriggerSql(table, mapping);
    }
    if (!request.apply) return {};
    SP_TRY(database.Query(sql::kStageScript, script));
    return database.RunScript(sql::kRunStagedScript);
  }));
  return script;
}

}  // namespace sidepost::adopt
