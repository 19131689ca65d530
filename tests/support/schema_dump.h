#pragma once

#include <string>

#include "support/database.h"
#include "support/process.h"

namespace sidepost::test {

// The output of `pg_dump --schema-only` from the server's own installation, as SQL that any client
// can run: without psql's meta-commands, whose keys are random.
std::string DumpSchema(Database& database, const Arguments& extra_arguments = {});

}  // namespace sidepost::test
