#include "migration/connection_options.h"

#include <fmt/core.h>

#include "migration/function_installer.h"

namespace sidepost::migration {

postgres::SchemaNames GetSchemaNames(const config::Topology& topology) {
  return {.schema = topology.postgres.schema, .private_suffix = GetPrivateSuffix()};
}

std::string FormatApplicationName(std::string_view purpose) {
  return fmt::format("sidepost {}", purpose);
}

postgres::Options BuildConnectionOptions(const config::Topology& topology,
                                         std::string_view purpose) {
  return {.read_url = [url = topology.postgres.url] { return url.Read(); },
          .names = GetSchemaNames(topology),
          .application_name = FormatApplicationName(purpose)};
}

}  // namespace sidepost::migration
