#include "support/environment.h"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <stdexcept>

namespace sidepost::test {
namespace {

constexpr std::string_view kStackHint = "run: export $(scripts/stack up)";

std::string GetRequiredVariable(const char* name, std::string_view hint) {
  const char* value = std::getenv(name);
  if (value == nullptr) {
    throw std::runtime_error(fmt::format("{} is not set; {}", name, hint));
  }
  return value;
}

}  // namespace

std::string GetSharedDatabaseUrl() { return GetRequiredVariable("DATABASE_URL", kStackHint); }

std::string GetSharedBrokers() { return GetRequiredVariable("KAFKA_BROKERS", kStackHint); }

std::string GetSidepostBinary() {
  const char* path = std::getenv("SIDEPOST_BIN");
  return path != nullptr ? path : SIDEPOST_DEFAULT_BIN;
}

std::string GetPreviousReleaseBinary() {
  return GetRequiredVariable("SIDEPOST_PREVIOUS_BIN",
                             "set it to the previous release's binary, as scripts/test does");
}

std::string GetSourcePath(std::string_view relative_path) {
  return fmt::format("{}/{}", SIDEPOST_SOURCE_DIR, relative_path);
}

std::string GenerateUniqueName(std::string_view prefix) {
  thread_local std::mt19937_64 generator(std::random_device{}());
  return fmt::format("{}_{:016x}", prefix, generator());
}

std::string ReadFile(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

TempDirectory::TempDirectory()
    : path_(std::filesystem::temp_directory_path() / GenerateUniqueName("sidepost")) {
  using std::filesystem::perms;
  std::filesystem::create_directory(path_);
  std::filesystem::permissions(path_, perms::owner_all | perms::group_exec | perms::others_exec);
}

TempDirectory::~TempDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDirectory::WriteFile(std::string_view name, std::string_view content) const {
  std::string path = fmt::format("{}/{}", path_, name);
  std::ofstream file(path, std::ios::binary);
  if (!(file << content).flush()) throw std::runtime_error("cannot write " + path);
  return path;
}

}  // namespace sidepost::test
