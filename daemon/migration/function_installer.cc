#include "migration/function_installer.h"

#include <fmt/format.h>

#include "base/version.h"
#include "migration/api_functions.h"
#include "migration/function_installer.sql.h"
#include "migration/private_functions.h"
#include "migration/versions.h"

namespace sidepost::migration {

const std::string& GetRevision() {
  static const std::string kRevision =
      ComputeChecksum(fmt::format("{}{}{}", kVersion, sql::kPrivateFunctions, sql::kApiFunctions))
          .substr(0, 8);
  return kRevision;
}

std::string GetPrivateSuffix() { return "_r" + GetRevision(); }

std::string BuildInstallFunctionsSql() {
  return fmt::format(fmt::runtime(sql::kInstallFunctions), fmt::arg("schema", "{schema}"),
                     fmt::arg("release", kVersion), fmt::arg("revision", GetRevision()),
                     fmt::arg("private_functions", sql::kPrivateFunctions),
                     fmt::arg("api_functions", sql::kApiFunctions));
}

std::string BuildDropOtherRevisionsSql() {
  return fmt::format(fmt::runtime(sql::kDropOtherRevisions), fmt::arg("schema", "{schema}"),
                     fmt::arg("revision", GetRevision()));
}

}  // namespace sidepost::migration
