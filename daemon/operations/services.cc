#include "operations/services.h"

#include <map>
#include <string>
#include <utility>

namespace sidepost::operations {

Status ValidateDistinctServices(std::span<const config::Topology> services) {
  std::map<std::pair<std::string, std::string>, std::string> service_by_database;
  for (const config::Topology& topology : services) {
    std::string url = SP_TRY(topology.postgres.url.Read());
    const auto [entry, is_inserted] = service_by_database.try_emplace(
        {std::move(url), topology.postgres.schema}, topology.service);
    if (is_inserted) continue;
    return MakeError(
        ErrorKind::kInvalid,
        "the services {} and {} have the same postgres.url and schema; give each service "
        "its own variable, such as url: ${{ORDERS_DATABASE_URL}}",
        entry->second, topology.service);
  }
  return {};
}

}  // namespace sidepost::operations
