#pragma once

#include <string_view>

#include "config/topology.h"
#include "postgres/connection.h"

namespace sidepost::migration {

// The service's schema, and the suffix of this release's private functions in it.
postgres::SchemaNames GetSchemaNames(const config::Topology& topology);

// `sidepost <purpose>`, as pg_stat_activity shows it.
std::string FormatApplicationName(std::string_view purpose);

// Options for a connection to the service's schema.
postgres::Options BuildConnectionOptions(const config::Topology& topology,
                                         std::string_view purpose);

}  // namespace sidepost::migration
