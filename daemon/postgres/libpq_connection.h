#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "postgres/rows.h"
#include "postgres/sql_text.h"
#include "postgres/statement.h"

struct pg_conn;

namespace sidepost::postgres {

// One non-blocking libpq connection, with a deadline on every wait. Only Connection uses it.
class LibpqConnection {
 public:
  static Result<std::unique_ptr<LibpqConnection>> Open(const std::string& url,
                                                       const std::string& application_name,
                                                       SchemaNames names);
  LibpqConnection(pg_conn* owned_handle, SchemaNames names)
      : handle_(owned_handle), names_(std::move(names)) {}
  LibpqConnection(const LibpqConnection&) = delete;
  LibpqConnection& operator=(const LibpqConnection&) = delete;
  ~LibpqConnection();

  // Runs the statements in one round trip. With `should_prepare`, the server caches their plans.
  // `after_send`, if set, runs while the server executes them.
  Result<std::vector<Rows>> RunPipeline(std::span<const Statement* const> statements,
                                        bool should_prepare, Instant deadline,
                                        const std::function<void()>& after_send = {});

  // Runs SQL text that may contain several statements. If `should_wait` is set, it is called once a
  // second, and the connection is abandoned when it returns false.
  Status RunScript(std::string_view sql, Instant deadline,
                   const std::function<bool()>& should_wait = {});

  // Returns the payloads of the notifications received since the last call.
  std::vector<std::string> TakeNotifications();

  // True after a timeout, a lost connection, a server that became read-only, or a prepared
  // statement whose result columns a migration has changed: open another connection.
  [[nodiscard]] bool is_broken() const;

  [[nodiscard]] bool is_in_transaction() const;
  [[nodiscard]] int reported_backend_pid() const;  // A pooler reports a made-up one.
  [[nodiscard]] int socket() const;

 private:
  // A command in the pipeline. `prepared_key` is empty for an execution, and set for a Parse.
  struct PendingCommand {
    std::string prepared_key;
  };

  void SendStatement(const Statement& statement, bool should_prepare,
                     std::vector<PendingCommand>& commands);
  Result<pg_result*> WaitForResult(Instant deadline, const std::function<bool()>& should_wait = {});
  std::optional<Error> ExtractError(const pg_result* result);
  std::unexpected<Error> MarkBroken(std::string_view cause);

  pg_conn* handle_;
  SchemaNames names_;
  bool is_broken_ = false;
  std::unordered_map<std::string, std::string> prepared_names_;  // By SQL and parameter types.
  std::uint64_t prepared_count_ = 0;
};

}  // namespace sidepost::postgres
