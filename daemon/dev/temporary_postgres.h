#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>

#include "base/result.h"

namespace sidepost::dev {

// A temporary Postgres server on an ephemeral loopback port, run from the locally installed
// binaries. The destructor stops it and deletes its data. It also stops if the thread that started
// it exits.
class TemporaryPostgres {
 public:
  static Result<std::unique_ptr<TemporaryPostgres>> Start();

  TemporaryPostgres(const TemporaryPostgres&) = delete;
  TemporaryPostgres& operator=(const TemporaryPostgres&) = delete;
  ~TemporaryPostgres();

  [[nodiscard]] const std::string& url() const { return url_; }

  // The temporary directory. The destructor also deletes any other files written to it.
  [[nodiscard]] const std::filesystem::path& directory() const { return directory_; }

 private:
  TemporaryPostgres() = default;

  Status RunInitdb(const std::filesystem::path& bin_directory, const std::string& password) const;
  Status StartServer(const std::filesystem::path& bin_directory, int port);

  std::filesystem::path directory_;
  pid_t server_pid_ = 0;
  std::string url_;
};

}  // namespace sidepost::dev
