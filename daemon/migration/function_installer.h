#pragma once

// Functions and views are code, not migrations. The private ones (*.functions.sql) are installed
// under a name suffix that identifies their revision, so two releases never call each other's. The
// application's API (*.api.sql) keeps its names and grants, and is replaced in place.

#include <string>

namespace sidepost::migration {

// Eight hex digits that identify the release and the text of all its functions.
const std::string& GetRevision();

// What `private.name` gets appended in SQL.
std::string GetPrivateSuffix();

// PL/pgSQL that installs the private functions unless they exist, and replaces the API unless it is
// that of a later release.
std::string BuildInstallFunctionsSql();

// PL/pgSQL that drops the private functions of every other revision.
std::string BuildDropOtherRevisionsSql();

}  // namespace sidepost::migration
