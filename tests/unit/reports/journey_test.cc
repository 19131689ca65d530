#include "reports/journey.h"

#include <catch2/catch_test_macros.hpp>
#include <string>
#include <vector>

#include "operations/proto_fields.h"

namespace sidepost::reports {
namespace {

TEST_CASE("a journey has every event once, despite clock skew and causation cycles") {
  v1::SearchResponse page;
  const auto add_entry = [&](const char* direction, const char* id, const char* cause, int second) {
    v1::Entry& entry = *page.add_entries();
    entry.set_direction(direction);
    entry.set_id(id);
    entry.set_causation_id(cause);
    entry.mutable_stored_at()->set_seconds(second);
    entry.mutable_committed_at()->set_seconds(second);
  };
  add_entry("outbox", "effect", "cause", 1);
  add_entry("inbox", "cause", "", 2);
  add_entry("outbox", "cause", "", 3);
  add_entry("outbox", "own cause", "own cause", 4);
  add_entry("outbox", "cycle a", "cycle b", 5);
  add_entry("outbox", "cycle b", "cycle a", 6);

  BuildJourney(page, GetWallTime());
  std::vector<std::string> nodes;
  for (const v1::JourneyNode& node : page.tree()) {
    nodes.push_back(std::string(node.depth(), '>') + node.id());
  }
  CHECK(nodes == std::vector<std::string>{"cause", ">effect", "own cause", "cycle a", ">cycle b"});
  CHECK(page.tree(0).hops(1).stage() == "kafka");
  CHECK(operations::ToDuration(page.tree(0).hops(1).took()) == Duration(0));
}

}  // namespace
}  // namespace sidepost::reports
