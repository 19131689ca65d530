#include "operation_table/operation_table.h"

#include <google/protobuf/descriptor.h>

#include <catch2/catch_test_macros.hpp>
#include <set>
#include <string>

namespace sidepost::operation_table {
namespace {

// The compiler rejects a row without an RPC, but an RPC without a row would be UNIMPLEMENTED.
TEST_CASE("every RPC of the Admin service has a row in the operation table") {
#define SIDEPOST_LIST_RPC_NAME(rpc_name, console_path, Request, Response, function) #rpc_name,
  const std::set<std::string> row_names{SIDEPOST_FOR_EACH_OPERATION(SIDEPOST_LIST_RPC_NAME)};
#undef SIDEPOST_LIST_RPC_NAME
  const auto* service = v1::Filter::descriptor()->file()->FindServiceByName("Admin");
  REQUIRE(service != nullptr);
  std::set<std::string> rpc_names;
  for (int i = 0; i < service->method_count(); ++i) rpc_names.insert(service->method(i)->name());
  CHECK(row_names == rpc_names);
}

}  // namespace
}  // namespace sidepost::operation_table
