// The environment variables that tests read, unique names, and temporary files.
#pragma once

#include <string>
#include <string_view>

namespace sidepost::test {

// The servers that all tests share, from $DATABASE_URL and $KAFKA_BROKERS. A test must not stop or
// reconfigure them.
std::string GetSharedDatabaseUrl();
std::string GetSharedBrokers();

// $SIDEPOST_BIN, or by default the binary of the same build.
std::string GetSidepostBinary();

// $SIDEPOST_PREVIOUS_BIN: the binary of the previous release. Throws if the variable is unset.
std::string GetPreviousReleaseBinary();

// The absolute path of a file in the checkout.
std::string GetSourcePath(std::string_view relative_path);

// "<prefix>_<random hex>": a valid name for a database, role, topic or group.
std::string GenerateUniqueName(std::string_view prefix);

std::string ReadFile(const std::string& path);

// A temporary directory that any user may traverse. The destructor deletes it recursively.
class TempDirectory {
 public:
  TempDirectory();
  TempDirectory(const TempDirectory&) = delete;
  TempDirectory& operator=(const TempDirectory&) = delete;
  ~TempDirectory();

  const std::string& path() const { return path_; }

  // Creates or replaces a file, and returns its path.
  std::string WriteFile(std::string_view name, std::string_view content) const;

 private:
  std::string path_;
};

}  // namespace sidepost::test
