#include "support/servers.h"

#include <fmt/format.h>
#include <unistd.h>

#include <sstream>
#include <stdexcept>

#include "support/database.h"

namespace sidepost::test {

PrivateServer::PrivateServer(const std::string& kind, const Arguments& options) {
  Arguments extra_arguments{"--owner", std::to_string(getpid())};
  extra_arguments.insert(extra_arguments.end(), options.begin(), options.end());
  RunServerScript(kind, extra_arguments);
}

PrivateServer::~PrivateServer() {
  RunProcess({GetSourcePath("scripts/server"), "destroy", GetDirectory()});
}

void PrivateServer::RunServerScript(const std::string& action,
                                    const Arguments& extra_arguments) const {
  Arguments command{GetSourcePath("scripts/server"), action, GetDirectory()};
  command.insert(command.end(), extra_arguments.begin(), extra_arguments.end());
  RunProcessOrThrow(command, 4 * kDefaultTimeout);
}

std::string PrivateServer::GetVariable(std::string_view name) const {
  const std::string prefix = fmt::format("{}=", name);
  std::istringstream lines(ReadFile(GetDirectory() + "/env"));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(prefix)) return line.substr(prefix.size());
  }
  throw std::runtime_error(fmt::format("scripts/server printed no variable {}", name));
}

int PrivateDatabaseServer::port() const { return DatabaseUrl::Parse(url()).port; }

}  // namespace sidepost::test
