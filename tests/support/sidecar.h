// Runs the sidepost binary as a child process.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/database.h"
#include "support/environment.h"
#include "support/http_client.h"
#include "support/process.h"

namespace sidepost::test {

// Routes the type `Placed` to ${TOPIC}, which the handler `h` consumes.
inline constexpr const char* kSelfConsumingTopology =
    "publish: {Placed: ${TOPIC}}\nhandlers: {h: {topics: [${TOPIC}]}}\n";

// A topology file with defaults for tests, and the binary that runs it. `yaml` is appended to it:
//
//   Service service(db, "publish: {Placed: ${TOPIC}}\nhandlers: {h: {topics: [${TOPIC}]}}");
//
// Copy one and change its fields to describe another replica or release.
struct Service {
  explicit Service(const Database& database, std::string yaml = "");

  std::string ToYaml() const;

  // Runs `sidepost ARGUMENTS -c FILE` and waits for it to exit.
  ProcessResult RunCommand(Arguments arguments) const;

  // Runs `sidepost migrate`, which must succeed.
  void RunMigrate() const;

  // Used by RunCommand, RunMigrate and Sidecar. See also GetPreviousReleaseBinary().
  std::string binary = GetSidepostBinary();

  std::string name = "test";
  std::string database_url;
  std::string brokers = GetSharedBrokers();
  std::string group = GenerateUniqueName("group");

  // Substituted for ${TOPIC} in `extra_yaml`. Additional topics may be "${TOPIC}.other".
  std::string topic = GenerateUniqueName("topic");

  // Additional entries of these sections, in YAML flow style: "migrate: false, schema: other".
  std::string postgres;
  std::string kafka;
  std::string listen = "grpc: '127.0.0.1:0', http: '127.0.0.1:0'";

  std::string extra_yaml;
};

// Runs `sidepost ARGUMENTS` with GetSidepostBinary() and waits for it to exit.
ProcessResult RunSidepost(Arguments arguments, const EnvironmentVariables& variables = {});

// `sidepost run`. Its log is printed if the test fails.
class Sidecar {
 public:
  enum class StartMode { kWaitUntilReady, kInBackground };

  explicit Sidecar(const Service& service, StartMode start_mode = StartMode::kWaitUntilReady);
  explicit Sidecar(std::string_view topology, const EnvironmentVariables& variables = {},
                   StartMode start_mode = StartMode::kWaitUntilReady,
                   const std::string& binary = GetSidepostBinary());
  Sidecar(const Sidecar&) = delete;
  Sidecar& operator=(const Sidecar&) = delete;
  ~Sidecar();

  void WaitUntilReady();

  // HOST:PORT, from the ready line.
  const std::string& grpc() const { return grpc_; }
  const std::string& http() const { return http_; }
  const std::string& admin() const { return admin_; }

  // Sends SIGTERM and returns the exit code.
  int Stop();
  void Kill();
  void Freeze();
  void Unfreeze();
  Process& process() { return process_; }

  std::string ReadLog() const { return process_.ReadStderr(); }
  void WaitForLog(std::string_view text) const;

  HttpResponse HttpGet(std::string_view path) const;

  // Wait until /health returns the HTTP status `status`, or a body that contains `text`.
  void WaitForHealthStatus(int status) const;
  void WaitForHealthText(std::string_view text) const;

  // The sum of the series named `name` that have all of `labels`, like {R"(handler="h")"}.
  double GetMetric(std::string_view name, const std::vector<std::string>& labels = {}) const;

 private:
  TempDirectory directory_;
  Process process_;
  std::string grpc_;
  std::string http_;
  std::string admin_;
};

}  // namespace sidepost::test
