#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "base/wakeup.h"
#include "postgres/batch.h"
#include "postgres/libpq_connection.h"
#include "postgres/rows.h"
#include "postgres/sql_text.h"
#include "postgres/statement.h"

namespace sidepost::postgres {

inline constexpr Duration kNoTimeout{0};

struct Options {
  std::function<Result<std::string>()> read_url;  // Called for each connection attempt.
  SchemaNames names;
  std::string application_name;
  Duration timeout = std::chrono::seconds(8);  // Of each call, or kNoTimeout.
  // For the data path, whose tables vary between empty and very large: each statement is planned
  // once, with index scans and nested loops, regardless of the statistics.
  bool pin_plans = false;
  // If set, the connection runs LISTEN on this channel, except behind a pooler.
  std::string channel;
};

// A Postgres session that behaves the same directly and behind a transaction pooler. It connects on
// first use, and reconnects after a failure. Transactions are READ COMMITTED and durable. After
// kUnavailable, a write may or may not have been committed. Not thread-safe.
class Connection {
 public:
  explicit Connection(Options options) : options_(std::move(options)) {}

  // Connects unless already connected.
  Status Connect();

  // Disconnects until the next use. Must not be called inside RunTransaction().
  void Close() { libpq_.reset(); }

  // Runs one statement, in its own transaction unless called inside RunTransaction().
  template <typename... Args>
  Result<Rows> Query(std::string_view sql, Args&&... args) {
    return Run(Statement(sql, std::forward<Args>(args)...));
  }
  Result<Rows> Run(const Statement& statement);

  // Runs the batch in one round trip and one transaction; each statement takes a new snapshot. No
  // lock is held while the server waits for the client, so prefer this to RunTransaction().
  // `after_send` runs while the server executes the batch, and must not use the connection.
  Result<BatchResults> RunBatch(const Batch& batch, const std::function<void()>& after_send = {});

  // Commits if `body` succeeds, and otherwise rolls back and returns its error.
  Status RunTransaction(const std::function<Status()>& body);

  // RunTransaction() with other values of Options::timeout and Options::pin_plans on the server.
  Status RunTransactionWithSettings(Duration timeout, bool pin_plans,
                                    const std::function<Status()>& body);

  // Runs SQL text that may contain several statements, or one that cannot run in a transaction.
  // Behind a pooler and outside RunTransaction(), it runs with the role's default settings. See
  // LibpqConnection::RunScript() for `should_wait`.
  Status RunScript(std::string_view sql, const std::function<bool()>& should_wait = {});

  // Blocks until `wakeup` or the channel is notified, the server disconnects, or `timeout` passes.
  // Returns the payloads of the notifications received since the last call.
  std::vector<std::string> Wait(const Wakeup& wakeup, Duration timeout);

  // Detects that the server closed an idle connection, so that the next call reconnects.
  void DetectDisconnect();

  // Behind a pooler there is no session state, and there are no notifications.
  [[nodiscard]] bool pooled() const { return is_pooled_; }

  // Counts successful connects. Session state, such as an advisory lock, is lost when it changes.
  [[nodiscard]] std::uint64_t session() const { return session_count_; }

 private:
  [[nodiscard]] Instant ComputeDeadline() const;
  [[nodiscard]] Statement BuildSettingsStatement(bool is_transaction_local) const;
  [[nodiscard]] Batch BuildBeginBatch() const;
  Status InitializeSession();
  Result<std::vector<Rows>> RunPipeline(std::vector<const Statement*> statements,
                                        const std::function<void()>& after_send = {});

  Options options_;
  std::unique_ptr<LibpqConnection> libpq_;
  bool is_pooled_ = false;
  bool has_row_security_ = false;  // Each transaction runs AllowRowSecurity.
  bool is_in_transaction_ = false;
  std::uint64_t session_count_ = 0;
};

}  // namespace sidepost::postgres
