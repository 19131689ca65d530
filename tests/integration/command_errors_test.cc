// Argument validation of the operator commands.

#include <catch2/catch_test_macros.hpp>
#include <string>
#include <vector>
#include "support/operator_fixture.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE("an invalid filter, date or id is rejected with its cause, and changes nothing") {
  OperatorFixture app;
  Subscriber stream(app.sidecar.grpc(), "h");
  app.PublishEvent("k", "1");
  stream.Reject(stream.ReceiveDelivery());
  app.WaitForRowCount(RowSet::kDeadLetters, 1);
  const std::string dump_before = app.DumpMessageTables();
  const std::string& topic = app.service.topic;

  struct ErrorCase {
    Arguments arguments;
    int exit_code;
    std::string expected_message;
  };
  for (const auto& [arguments, exit_code, expected_message] : std::vector<ErrorCase>{
           {{"replay", "--from", "2027-02-30"}, 2, "--from: \"2027-02-30\" is not a time"},
           {{"replay", "--from", "1h", "--to", "2h"}, 2, "must be before"},
           {{"replay", "--reason", "BROKEN"}, 2, "not one of RETRY_EXHAUSTED"},
           {{"replay", "--direction", "up"}, 2, "not one of outbox, inbox"},
           {{"replay", "--direction", "outbox", "--handler", "h"}, 2, "has no handlers"},
           {{"replay", "--handler", "hh"}, 3, "no handler hh (registered: h)"},
           {{"replay", "--id", "0190-not-a-uuid"}, 2, "neither a UUID"},
           {{"replay", "--key", ""}, 2, "--key is empty"},
           {{"replay", "--max", "10001"}, 2, "at most 10000"},
           {{"replay", "--max", "0"}, 2, "at least 1"},
           {{"replay", "--retained"}, 2, "needs a handler"},
           {{"replay", "--why", std::string(5000, 'x')}, 2, "limit of 4096"},
           {{"reject"}, 2, "needs a filter"},
           {{"erase"}, 2, "either a key or an id"},
           {{"erase", "--id", "invalid"}, 2, "neither a UUID"},
           {{"pause", "h", "--outbox"}, 2, "either a handler or the outbox"},
           {{"seek", "unknown-topic", "--to", "end"}, 3, "no handler consumes"},
           {{"seek", topic, "--to", "99"}, 2, "is outside partition 0"},
           {{"seek", topic, "--to", "end", "--partition", "3"}, 2, "partitions 0 to 2"},
           {{"seek", topic, "--to", "soon"}, 2, "is not a time"},
           {{"search", "--type", "Placed"}, 2, "needs a key"},
           {{"search", "--id", "invalid"}, 2, "neither a UUID"},
           {{"search", "--key", "k", "--limit", "201"}, 2, "at most 200"},
           {{"search", "--key", "k", "--page", "x"}, 2, "page token"},
           {{"dead-letters", "list", "--page", "x"}, 2, "page token"},
           {{"show", "01900000-0000-7000-8000-000000000000"}, 3, "has no event"},
           {{"show", "--dead-letter", "2"}, 3, "no dead letter 2"},
       }) {
    const ProcessResult result = app.service.RunCommand(arguments);
    CAPTURE(expected_message, result.stderr_text);
    CHECK(result.exit_code == exit_code);
    CHECK(result.stderr_text.contains(expected_message));
  }
  CHECK((app.DumpMessageTables() == dump_before));
  CHECK(app.CountRows(RowSet::kAuditLog) == 0);
}

}  // namespace
}  // namespace sidepost::test
