// Child processes.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/environment.h"
#include "support/wait.h"

namespace sidepost::test {

using Arguments = std::vector<std::string>;

// Added to the test's own environment.
using EnvironmentVariables = std::map<std::string, std::string>;

// A running program whose output goes to files. It is killed by the destructor, or when the thread
// that started it exits. A sanitizer report on its stderr fails the test program.
class Process {
 public:
  explicit Process(const Arguments& command, const EnvironmentVariables& variables = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  bool IsRunning();
  void SendSignal(int signal);

  // The exit code, or 128 plus the signal that terminated it.
  int WaitForExit(Millis timeout = kDefaultTimeout);

  // The output written so far.
  std::string ReadStdout() const;
  std::string ReadStderr() const;

  Millis GetCpuTime() const;
  int64_t GetResidentBytes() const;
  int64_t GetPeakResidentBytes() const;

 private:
  TempDirectory output_directory_;
  pid_t pid_ = 0;
  std::optional<int> exit_code_;
};

struct ProcessResult {
  int exit_code = 0;
  std::string stdout_text;
  std::string stderr_text;
};

// Runs a program from PATH and waits for it to exit.
ProcessResult RunProcess(const Arguments& command, const EnvironmentVariables& variables = {},
                         Millis timeout = kDefaultTimeout);

// The same for a program that must succeed; returns its stdout.
std::string RunProcessOrThrow(const Arguments& command, Millis timeout = kDefaultTimeout);

}  // namespace sidepost::test
