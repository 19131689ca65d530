#include "dev/temporary_postgres.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <sstream>
#include <thread>
#include <vector>

#include "base/handle.h"
#include "base/random.h"
#include "base/time.h"

namespace sidepost::dev {
namespace {

// The uid and gid of `nobody`. Postgres does not run as root, so root runs it with these.
constexpr uid_t kNobodyId = 65534;
constexpr Duration kPostgresStartTimeout = std::chrono::seconds(60);

// Returns the directory of `initdb` on PATH, or else that of the newest version in Debian's layout.
Result<std::filesystem::path> FindPostgresBinDirectory() {
  const char* path = std::getenv("PATH");
  std::istringstream directories(path != nullptr ? path : "");
  for (std::string directory; std::getline(directories, directory, ':');) {
    if (access((directory + "/initdb").c_str(), X_OK) == 0)
      return std::filesystem::absolute(directory);
  }
  glob_t found{};
  const Handle<glob_t, globfree> cleanup(&found);
  if (glob("/usr/lib/postgresql/[0-9][0-9]/bin/initdb", 0, nullptr, &found) != 0) {
    return MakeError(
        ErrorKind::kNotFound,
        "no Postgres server is installed: run `apt-get install postgresql`, or put the "
        "directory of its initdb on PATH");
  }
  return std::filesystem::path(found.gl_pathv[found.gl_pathc - 1]).parent_path();
}

Result<int> FindFreeLoopbackPort() {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic_address = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int socket_fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const bool is_bound = bind(socket_fd, generic_address, size) == 0 &&
                        getsockname(socket_fd, generic_address, &size) == 0;
  close(socket_fd);
  if (!is_bound)
    return MakeError(ErrorKind::kUnavailable, "found no free loopback port for Postgres");
  return ntohs(address.sin_port);
}

// Starts `arguments` in `directory`, with stdout and stderr redirected to `directory`/log.
Result<pid_t> SpawnUnprivileged(const std::filesystem::path& directory,
                                std::vector<std::string> arguments) {
  std::vector<char*> argv;
  for (auto& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  const pid_t pid = fork();
  if (pid < 0)
    return MakeError(ErrorKind::kUnavailable, "cannot start Postgres: {}", strerror(errno));
  if (pid > 0) return pid;

  // A new session keeps Ctrl-C from stopping Postgres while the sidecar drains.
  setsid();
  sigset_t empty_set;
  sigemptyset(&empty_set);
  sigprocmask(SIG_SETMASK, &empty_set, nullptr);
  if (chdir(directory.c_str()) != 0) _exit(EXIT_FAILURE);
  const int log_fd = open("log", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  dup2(log_fd, STDOUT_FILENO);
  dup2(log_fd, STDERR_FILENO);
  if (geteuid() == 0 &&
      (setgroups(0, nullptr) != 0 || setgid(kNobodyId) != 0 || setuid(kNobodyId) != 0)) {
    _exit(EXIT_FAILURE);
  }
  prctl(PR_SET_PDEATHSIG, SIGQUIT);
  execv(argv[0], argv.data());
  perror(argv[0]);
  _exit(EXIT_FAILURE);
}

std::string ReadFileOrEmpty(const std::filesystem::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::unexpected<Error> BuildStartupError(const std::filesystem::path& directory) {
  return MakeError(ErrorKind::kUnavailable, "the temporary Postgres did not start:\n{}",
                   ReadFileOrEmpty(directory / "log"));
}

}  // namespace

Result<std::unique_ptr<TemporaryPostgres>> TemporaryPostgres::Start() {
  const auto bin_directory = SP_TRY(FindPostgresBinDirectory());
  std::unique_ptr<TemporaryPostgres> postgres(new TemporaryPostgres());
  std::error_code error;
  std::string directory = std::filesystem::temp_directory_path(error) / "sidepost-dev.XXXXXX";
  if (error || mkdtemp(directory.data()) == nullptr) {
    return MakeError(ErrorKind::kUnavailable,
                     "cannot create a temporary directory ({}); check TMPDIR", strerror(errno));
  }
  postgres->directory_ = directory;

  const std::string password = GenerateRandomHex(12);
  SP_TRY(postgres->RunInitdb(bin_directory, password));
  const int port = SP_TRY(FindFreeLoopbackPort());
  SP_TRY(postgres->StartServer(bin_directory, port));
  postgres->url_ = fmt::format("postgresql://postgres:{}@127.0.0.1:{}/postgres", password, port);
  return postgres;
}

TemporaryPostgres::~TemporaryPostgres() {
  if (server_pid_ != 0) {
    kill(server_pid_, SIGQUIT);
    waitpid(server_pid_, nullptr, 0);
  }
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

Status TemporaryPostgres::RunInitdb(const std::filesystem::path& bin_directory,
                                    const std::string& password) const {
  const auto password_file = directory_ / "password";
  const auto data_directory = directory_ / "data";
  std::ofstream(password_file) << password;
  if (chmod(password_file.c_str(), 0600) != 0 || mkdir(data_directory.c_str(), 0700) != 0 ||
      (geteuid() == 0 && (chown(password_file.c_str(), kNobodyId, kNobodyId) != 0 ||
                          chown(data_directory.c_str(), kNobodyId, kNobodyId) != 0 ||
                          chmod(directory_.c_str(), 0711) != 0))) {
    return MakeError(ErrorKind::kDenied, "cannot prepare {} for Postgres: {}", directory_.string(),
                     strerror(errno));
  }
  const pid_t initdb_pid = SP_TRY(SpawnUnprivileged(
      directory_,
      {bin_directory / "initdb", "--pgdata=data", "--username=postgres", "--pwfile=password",
       "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"}));
  int status = 0;
  if (waitpid(initdb_pid, &status, 0) != initdb_pid || status != 0)
    return BuildStartupError(directory_);
  return {};
}

Status TemporaryPostgres::StartServer(const std::filesystem::path& bin_directory, int port) {
  server_pid_ = SP_TRY(SpawnUnprivileged(
      directory_, {bin_directory / "postgres", "-D", "data", "--listen_addresses=127.0.0.1",
                   fmt::format("--port={}", port), "--unix_socket_directories="}));
  const Instant deadline = Clock::now() + kPostgresStartTimeout;
  // Like pg_ctl, polls the server status in the last line of postmaster.pid.
  while (!ReadFileOrEmpty(directory_ / "data/postmaster.pid").contains("\nready")) {
    if (waitpid(server_pid_, nullptr, WNOHANG) == server_pid_) server_pid_ = 0;
    if (server_pid_ == 0 || Clock::now() > deadline) return BuildStartupError(directory_);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return {};
}

}  // namespace sidepost::dev
