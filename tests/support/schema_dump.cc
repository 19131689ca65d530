#include "support/schema_dump.h"

#include <sstream>

namespace sidepost::test {

std::string DumpSchema(Database& database, const Arguments& extra_arguments) {
  Arguments command{
      database.QueryText("SELECT setting || '/pg_dump' FROM pg_config WHERE name = 'BINDIR'"),
      "--schema-only", "--dbname", database.url()};
  command.insert(command.end(), extra_arguments.begin(), extra_arguments.end());
  std::istringstream output(RunProcessOrThrow(command));
  std::string sql;
  for (std::string line; std::getline(output, line);) {
    if (!line.starts_with('\\')) sql += line + '\n';
  }
  return sql;
}

}  // namespace sidepost::test
