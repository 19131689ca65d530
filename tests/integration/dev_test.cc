// `sidepost dev`: a sidecar on a private Postgres and an embedded broker.

#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <filesystem>

#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

// The word that follows `label` in `text`, without quotes.
std::string ExtractWordAfter(const std::string& text, const std::string& label) {
  const size_t start = text.find_first_not_of('\'', text.find(label) + label.size());
  return text.substr(start, text.find_first_of(" '\n", start) - start);
}

void WaitUntilDevIsReady(Process& dev) {
  WaitUntil("dev is ready",
            [&] { return !dev.IsRunning() || dev.ReadStderr().contains("ready: "); });
  CAPTURE(dev.ReadStderr());
  REQUIRE(dev.IsRunning());
}

TEST_CASE("dev delivers an event with no topology file, and deletes its data on exit") {
  Process dev({GetSidepostBinary(), "dev"},
              {{"SIDEPOST_GRPC", "127.0.0.1:0"}, {"SIDEPOST_HTTP", "127.0.0.1:0"}});
  WaitUntilDevIsReady(dev);
  const std::string url = ExtractWordAfter(dev.ReadStdout(), "DATABASE_URL=");
  const std::string brokers = ExtractWordAfter(dev.ReadStdout(), "KAFKA_BROKERS=");
  const std::filesystem::path topology_path =
      ExtractWordAfter(dev.ReadStdout(), "SIDEPOST_CONFIG=");

  Session(url).Exec("SELECT sidepost.publish('Hello', 'world')");
  CHECK(Subscriber(ExtractWordAfter(dev.ReadStderr(), "grpc="), "hello")
            .ReceiveAndAck(1)[0]
            .payload == "world");
  CHECK(RunSidepost({"status", "-c", topology_path},
                    {{"DATABASE_URL", url}, {"KAFKA_BROKERS", brokers}})
            .stdout_text.contains("hello"));

  dev.SendSignal(SIGINT);
  CHECK(dev.WaitForExit() == 0);
  CHECK_THROWS(Session(url));
  CHECK_FALSE(std::filesystem::exists(topology_path.parent_path()));
}

TEST_CASE(
    "dev ignores the topology's database, and its private Postgres exits when dev is killed") {
  Database configured_db;
  const TempDirectory directory;
  const Service service(configured_db, "publish: {Placed: ${TOPIC}}");
  Process dev(
      {GetSidepostBinary(), "dev", "-c", directory.WriteFile("topology.yaml", service.ToYaml())},
      {{"TMPDIR", directory.path()}});
  WaitUntilDevIsReady(dev);
  const std::string url = ExtractWordAfter(dev.ReadStdout(), "DATABASE_URL=");
  const std::string has_schema_query = "SELECT to_regnamespace('sidepost') IS NOT NULL";
  CHECK(Session(url).QueryBool(has_schema_query));
  CHECK_FALSE(configured_db.QueryBool(has_schema_query));

  dev.SendSignal(SIGKILL);
  CHECK(TryWaitUntil([&] { return RunProcess({"pg_isready", "-d", url}).exit_code == 2; }));
}

}  // namespace
}  // namespace sidepost::test
