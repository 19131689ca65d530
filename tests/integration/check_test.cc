// `sidepost check`: validation of topology files, offline and against the servers.

#include <fmt/format.h>
#include <simdjson.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <set>
#include <string>
#include <vector>

#include "support/kafka_client.h"
#include "support/sidecar.h"

namespace sidepost::test {
namespace {

using Catch::Matchers::ContainsSubstring;

// Runs `sidepost check` with one topology file for each element of `topologies`.
ProcessResult RunCheck(const std::vector<std::string>& topologies, Arguments arguments = {}) {
  const TempDirectory directory;
  arguments.insert(arguments.begin(), "check");
  for (std::size_t i = 0; i < topologies.size(); ++i) {
    arguments.insert(arguments.end(),
                     {"-c", directory.WriteFile(fmt::format("{}.yaml", i), topologies[i])});
  }
  return RunSidepost(arguments);
}

// "<service> <code>" for each finding of a --json report.
std::multiset<std::string> ParseFindingCodes(const ProcessResult& result) {
  simdjson::dom::parser parser;
  std::multiset<std::string> codes;
  for (const simdjson::dom::element finding :
       parser.parse(result.stdout_text)["findings"].get_array()) {
    auto service = finding["service"].get_string();
    codes.insert(fmt::format("{} {}", service.error() ? "-" : service.value(),
                             finding["code"].get_string().value()));
  }
  return codes;
}

TEST_CASE("check reports the validation errors of every file, as text or JSON") {
  const std::vector<std::string> topologies{"service: a\nhandler: {}",
                                            "service: b\nretention: {inbox: 0}"};
  const ProcessResult text_result = RunCheck(topologies);
  CHECK(text_result.exit_code == 2);
  CHECK_THAT(text_result.stderr_text,
             ContainsSubstring("0.yaml:2: handler: unknown key; did you mean handlers?") &&
                 ContainsSubstring("1.yaml:2: retention.inbox: 0 is ambiguous"));
  CHECK(ParseFindingCodes(RunCheck(topologies, {"--json"})).count("- invalid_file") == 2);
}

TEST_CASE("check reports topics and types that are only published or only consumed") {
  const std::vector<std::string> topologies{
      "service: a\npublish: {Placed: orders, Shipped: orders, Seen: audit}",
      "service: b\nhandlers: {h: {topics: orders, types: [Placed, Shiped]}, g: {topics: audits}}"};
  const ProcessResult text_result = RunCheck(topologies);
  CHECK(text_result.exit_code == 0);
  CHECK_THAT(text_result.stdout_text, ContainsSubstring("did you mean Shipped?") &&
                                          ContainsSubstring("did you mean audit?"));
  const ProcessResult strict_result = RunCheck(topologies, {"--json", "--strict"});
  CHECK(strict_result.exit_code != 0);
  CHECK(ParseFindingCodes(strict_result) ==
        std::multiset<std::string>{"a topic_not_consumed", "a type_not_handled",
                                   "b topic_not_published", "b type_not_published"});
}

TEST_CASE("check passes services with consistent topologies") {
  const ProcessResult result =
      RunCheck({"service: a\npublish: {A: t, B: u}",
                "service: b\nhandlers: {h: {topics: [t, u], types: [A, B]}}"},
               {"--strict", "--json"});
  CHECK(result.exit_code == 0);
  CHECK(ParseFindingCodes(result).empty());
}

TEST_CASE("check fails services whose settings would lose order or messages") {
  const std::string shared_yaml =
      "\nkafka: {group: g}\npublish: {A: t}\nhandlers: {h: {topics: t}}";
  const ProcessResult result =
      RunCheck({"service: a" + shared_yaml,
                "service: b\ntopics: {t: {partitioner: crc32, format: cap}}" + shared_yaml},
               {"--json"});
  CHECK(result.exit_code == 4);
  CHECK(ParseFindingCodes(result) ==
        std::multiset<std::string>{"a format_differs", "b format_differs", "b group_shared",
                                   "b partitioner_differs"});
}

TEST_CASE("check --connect counts what a first start would consume, and changes nothing") {
  Database db;
  KafkaClient kafka;
  Service service(db,
                  "topics: {${TOPIC}: {partitions: 2}}\npublish: {A: ${TOPIC}.new}\n"
                  "handlers: {h: {topics: [${TOPIC}, ${TOPIC}.later]}}");
  kafka.CreateTopic(service.topic, 1);
  kafka.ProduceRecords(std::vector(10, BuildEventRecord(service.topic, "A", "k", "v")));

  const ProcessResult result = service.RunCommand({"check", "--connect"});
  CAPTURE(result.stderr_text);
  CHECK(result.exit_code == 0);
  CHECK_THAT(result.stdout_text,
             ContainsSubstring("schema sidepost will be created") &&
                 ContainsSubstring("would consume 10 records") &&
                 ContainsSubstring("partitions is 1 on the broker and 2 in the file") &&
                 ContainsSubstring(".new: will be created with 3 partitions") &&
                 ContainsSubstring(".later: does not exist yet"));
  CHECK(db.QueryBool("SELECT to_regnamespace('sidepost') IS NULL"));
  CHECK(kafka.CountPartitions(service.topic + ".new") == 0);

  service.kafka = "start_from: latest";
  CHECK_THAT(service.RunCommand({"check", "--connect"}).stdout_text,
             ContainsSubstring("would consume 0 records"));
  kafka.CommitOffsets(service.group, service.topic, {7});
  CHECK_THAT(service.RunCommand({"check", "--connect", "--json"}).stdout_text,
             ContainsSubstring(R"("first_start_records":3)"));
}

TEST_CASE("check --connect reports each condition that would make startup fail") {
  Database db;
  Service service(db, "publish: {A: ${TOPIC}}");
  std::string expected_cause;
  SECTION("a wrong password") {
    DatabaseUrl url = db.CreateRole();
    url.password = "hunter2";
    service.database_url = url.ToString();
    expected_cause = "password authentication failed";
  }
  SECTION("a role that cannot create the schema") {
    service.database_url = db.CreateRole().ToString();
    expected_cause = "lacks the privilege to create schema sidepost";
  }
  SECTION("a schema that is not migrated") {
    service.postgres = "migrate: false";
    expected_cause = "run `sidepost migrate`";
  }
  SECTION("another service's schema") {
    service.RunMigrate();
    service.name = "other";
    expected_cause = "belongs to the service test";
  }
  SECTION("a missing topic with create_topics: false") {
    service.kafka = "create_topics: false";
    expected_cause = "does not exist, so its events would wait";
  }
  const ProcessResult result = service.RunCommand({"check", "--connect"});
  CHECK(result.exit_code != 0);
  CHECK_THAT(result.stdout_text,
             ContainsSubstring(expected_cause) && ContainsSubstring("kafka: cluster"));
  CHECK_THAT(result.stdout_text + result.stderr_text, !ContainsSubstring("hunter2"));
}

TEST_CASE("check warns of settings for a mistyped topic") {
  const Database db;
  const Service service(db,
                        "publish: {A: orders.lifecycle}\n"
                        "topics: {orders.lifecyle: {format: cloudevents}, audit: {}}");
  CHECK_THAT(service.RunCommand({"check"}).stdout_text,
             ContainsSubstring("orders.lifecyle; did you mean orders.lifecycle?") &&
                 !ContainsSubstring("audit"));
}

}  // namespace
}  // namespace sidepost::test
