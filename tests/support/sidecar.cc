#include "support/sidecar.h"

#include <fmt/format.h>

#include <algorithm>
#include <catch2/interfaces/catch_interfaces_reporter.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#include <csignal>
#include <exception>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace sidepost::test {
namespace {

// Lets ~Sidecar detect a failed CHECK, which does not throw.
class FailureListener : public Catch::EventListenerBase {
 public:
  using EventListenerBase::EventListenerBase;

  void testCasePartialStarting(const Catch::TestCaseInfo& /*test*/, uint64_t /*part*/) override {
    has_failed = false;
  }
  void assertionEnded(const Catch::AssertionStats& stats) override {
    has_failed = has_failed || !stats.assertionResult.isOk();
  }

  static inline bool has_failed = false;
};

CATCH_REGISTER_LISTENER(FailureListener)

std::string ParseReadyLineAddress(const std::string& line, const std::string& name) {
  const size_t label = line.find(" " + name + "=");
  if (label == std::string::npos) return "";
  const size_t start = label + name.size() + 2;
  return line.substr(start, line.find_first_of(" \"", start) - start);
}

}  // namespace

Service::Service(const Database& database, std::string yaml)
    : database_url(database.url()), extra_yaml(std::move(yaml)) {}

std::string Service::ToYaml() const {
  std::string yaml = fmt::format(
      "service: {}\n"
      "postgres: {{url: '{}', {}}}\n"
      "kafka: {{brokers: '{}', group: '{}', {}}}\n"
      "listen: {{{}}}\n"
      "{}\n",
      name, database_url, postgres, brokers, group, kafka, listen, extra_yaml);
  constexpr std::string_view kPlaceholder = "${TOPIC}";
  for (size_t index = 0; (index = yaml.find(kPlaceholder, index)) != std::string::npos;) {
    yaml.replace(index, kPlaceholder.size(), topic);
  }
  return yaml;
}

ProcessResult Service::RunCommand(Arguments arguments) const {
  const TempDirectory directory;
  arguments.insert(arguments.end(), {"-c", directory.WriteFile("topology.yaml", ToYaml())});
  arguments.insert(arguments.begin(), binary);
  return RunProcess(arguments);
}

void Service::RunMigrate() const {
  const ProcessResult result = RunCommand({"migrate"});
  if (result.exit_code != 0) throw std::runtime_error("migrate failed: " + result.stderr_text);
}

ProcessResult RunSidepost(Arguments arguments, const EnvironmentVariables& variables) {
  arguments.insert(arguments.begin(), GetSidepostBinary());
  return RunProcess(arguments, variables);
}

Sidecar::Sidecar(const Service& service, StartMode start_mode)
    : Sidecar(service.ToYaml(), {}, start_mode, service.binary) {}

Sidecar::Sidecar(std::string_view topology, const EnvironmentVariables& variables,
                 StartMode start_mode, const std::string& binary)
    : process_({binary, "run", "-c", directory_.WriteFile("topology.yaml", topology)}, variables) {
  if (start_mode == StartMode::kWaitUntilReady) WaitUntilReady();
}

Sidecar::~Sidecar() {
  if (!FailureListener::has_failed && std::uncaught_exceptions() == 0) return;
  constexpr size_t kMaxPrintedBytes = 8000;
  const std::string log = ReadLog();
  fmt::print(stderr, "--- log of the sidecar at {} ---\n{}", grpc_,
             log.substr(log.size() - std::min(log.size(), kMaxPrintedBytes)));
}

void Sidecar::WaitUntilReady() {
  constexpr std::string_view kReadyLinePrefix = "ready: grpc=";
  const bool has_exited =
      TryWaitUntil([&] { return !process_.IsRunning() || ReadLog().contains(kReadyLinePrefix); });
  const std::string log = ReadLog();
  const size_t start = log.find(kReadyLinePrefix);
  if (start == std::string::npos) {
    throw std::runtime_error(
        fmt::format("the sidecar {}:\n{}", has_exited ? "exited" : "did not become ready", log));
  }
  const std::string line = log.substr(start, log.find('\n', start) - start);
  grpc_ = ParseReadyLineAddress(line, "grpc");
  http_ = ParseReadyLineAddress(line, "http");
  admin_ = ParseReadyLineAddress(line, "admin");
}

int Sidecar::Stop() {
  process_.SendSignal(SIGTERM);
  return process_.WaitForExit();
}

void Sidecar::Kill() {
  process_.SendSignal(SIGKILL);
  process_.WaitForExit();
}

void Sidecar::Freeze() { process_.SendSignal(SIGSTOP); }

void Sidecar::Unfreeze() { process_.SendSignal(SIGCONT); }

void Sidecar::WaitForLog(std::string_view text) const {
  WaitUntil(fmt::format("the sidecar logs '{}'", text), [&] { return ReadLog().contains(text); });
}

HttpResponse Sidecar::HttpGet(std::string_view path) const {
  return test::HttpGet(fmt::format("http://{}{}", http_, path));
}

void Sidecar::WaitForHealthStatus(int status) const {
  WaitUntil(fmt::format("/health returns {}", status),
            [&] { return HttpGet("/health").status == status; });
}

void Sidecar::WaitForHealthText(std::string_view text) const {
  WaitUntil(fmt::format("/health contains '{}'", text),
            [&] { return HttpGet("/health").body.contains(text); });
}

double Sidecar::GetMetric(std::string_view name, const std::vector<std::string>& labels) const {
  double sum = 0;
  std::istringstream lines(HttpGet("/metrics").body);
  for (std::string line; std::getline(lines, line);) {
    if (line.substr(0, line.find_first_of("{ ")) == name &&
        std::ranges::all_of(labels, [&](const auto& label) { return line.contains(label); })) {
      sum += std::stod(line.substr(line.rfind(' ')));
    }
  }
  return sum;
}

}  // namespace sidepost::test
