#include "support/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <ctime>
#include <sstream>
#include <stdexcept>

namespace sidepost::test {

Process::Process(const Arguments& command, const EnvironmentVariables& variables) {
  Arguments arguments{"env"};
  for (const auto& [name, value] : variables)
    arguments.push_back(fmt::format("{}={}", name, value));
  arguments.insert(arguments.end(), command.begin(), command.end());
  std::vector<char*> argv;
  for (auto& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  const std::string stdout_path = output_directory_.WriteFile("out", "");
  const std::string stderr_path = output_directory_.WriteFile("err", "");

  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(open(stdout_path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), STDOUT_FILENO);
  dup2(open(stderr_path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
  execv("/usr/bin/env", argv.data());
  _exit(127);
}

Process::~Process() {
  if (IsRunning()) {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  const std::string stderr_text = ReadStderr();
  if (stderr_text.find("Sanitizer: ") != std::string::npos) FAIL_CHECK(stderr_text);
}

bool Process::IsRunning() {
  int status = 0;
  if (!exit_code_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !exit_code_;
}

void Process::SendSignal(int signal) {
  if (!IsRunning()) {
    throw std::runtime_error(
        fmt::format("the process had already exited with code {}", WaitForExit()));
  }
  kill(pid_, signal);
}

int Process::WaitForExit(Millis timeout) {
  if (!TryWaitUntil([&] { return !IsRunning(); }, timeout)) {
    throw std::runtime_error(fmt::format("the process did not exit within {} ms; its stderr:\n{}",
                                         timeout.count(), ReadStderr()));
  }
  return exit_code_.value_or(0);
}

std::string Process::ReadStdout() const { return ReadFile(output_directory_.path() + "/out"); }

std::string Process::ReadStderr() const { return ReadFile(output_directory_.path() + "/err"); }

Millis Process::GetCpuTime() const {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid_, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    throw std::runtime_error("cannot read the process's CPU time");
  }
  return std::chrono::seconds(time.tv_sec) + Millis(time.tv_nsec / 1'000'000);
}

int64_t Process::GetResidentBytes() const {
  std::istringstream statm(ReadFile(fmt::format("/proc/{}/statm", pid_)));
  int64_t total_pages = 0;
  int64_t resident_pages = 0;
  statm >> total_pages >> resident_pages;
  return resident_pages * getpagesize();
}

int64_t Process::GetPeakResidentBytes() const {
  const std::string field = "VmHWM:";
  const std::string status = ReadFile(fmt::format("/proc/{}/status", pid_));
  return std::stoll(status.substr(status.find(field) + field.size())) * 1024;
}

ProcessResult RunProcess(const Arguments& command, const EnvironmentVariables& variables,
                         Millis timeout) {
  Process process(command, variables);
  const int exit_code = process.WaitForExit(timeout);
  return {.exit_code = exit_code,
          .stdout_text = process.ReadStdout(),
          .stderr_text = process.ReadStderr()};
}

std::string RunProcessOrThrow(const Arguments& command, Millis timeout) {
  const ProcessResult result = RunProcess(command, {}, timeout);
  if (result.exit_code != 0) {
    throw std::runtime_error(fmt::format("`{}` exited with code {}:\n{}{}", fmt::join(command, " "),
                                         result.exit_code, result.stdout_text, result.stderr_text));
  }
  return result.stdout_text;
}

}  // namespace sidepost::test
