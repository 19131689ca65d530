// An InboxFixture with helpers for the operator commands.
#pragma once

#include <fmt/core.h>
#include <google/protobuf/util/json_util.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "sidepost/v1/admin.pb.h"
#include "support/inbox_fixture.h"
#include "support/subscriber.h"

namespace sidepost::test {

// Runs a command with --json, which must succeed, and parses its output.
template <typename Response>
Response RunJsonCommand(const Service& service, Arguments arguments) {
  arguments.emplace_back("--json");
  const ProcessResult result = service.RunCommand(arguments);
  Response response;
  if (result.exit_code != 0 ||
      !google::protobuf::util::JsonStringToMessage(result.stdout_text, &response).ok()) {
    throw std::runtime_error(fmt::format("sidepost {} exited with code {}: {}{}", arguments.front(),
                                         result.exit_code, result.stderr_text, result.stdout_text));
  }
  return response;
}

struct OperatorFixture : InboxFixture {
  using InboxFixture::InboxFixture;

  v1::StatusResponse GetStatus() const {
    return RunJsonCommand<v1::StatusResponse>(service, {"status"});
  }

  // Runs the command and returns its `affected` count.
  uint32_t RunChangeCommand(const Arguments& arguments) const {
    return RunJsonCommand<v1::ChangeResponse>(service, arguments).affected();
  }

  std::string DumpAllTables() { return private_tables::DumpAllTables(db); }
  std::string DumpMessageTables() { return private_tables::DumpMessageTables(db); }
};

}  // namespace sidepost::test
