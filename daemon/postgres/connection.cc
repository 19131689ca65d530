#include "postgres/connection.h"

#include <array>

#include "postgres/connection.sql.h"

namespace sidepost::postgres {

// One second after statement_timeout, whose error leaves the connection usable.
Instant Connection::ComputeDeadline() const {
  if (options_.timeout == kNoTimeout) return Instant::max();
  return Clock::now() + options_.timeout + std::chrono::seconds(1);
}

Statement Connection::BuildSettingsStatement(bool is_transaction_local) const {
  return Statement(sql::kApplySettings, is_transaction_local,
                   std::to_string(options_.timeout / std::chrono::milliseconds(1)),
                   options_.pin_plans);
}

Batch Connection::BuildBeginBatch() const {
  Batch begin;
  begin.Add(sql::kBegin);
  if (is_pooled_) begin.Add(BuildSettingsStatement(true));
  if (has_row_security_) begin.Add(sql::kAllowRowSecurity);
  return begin;
}

Status Connection::Connect() {
  if (libpq_ && !libpq_->is_broken()) return {};
  if (is_in_transaction_) {
    return MakeError(ErrorKind::kUnavailable, "lost the connection to Postgres in a transaction");
  }
  libpq_.reset();
  libpq_ = SP_TRY(LibpqConnection::Open(SP_TRY(options_.read_url()), options_.application_name,
                                        options_.names));
  const Status status = InitializeSession();
  if (!status) libpq_.reset();
  return status;
}

Status Connection::InitializeSession() {
  const auto run_statement = [this](const Statement& statement) -> Result<Rows> {
    return SP_TRY(libpq_->RunPipeline(std::array{&statement}, false, ComputeDeadline())).front();
  };
  const Rows backend = SP_TRY(run_statement(Statement(sql::kGetBackendPid)));
  is_pooled_ = backend.front().GetInt("pid") != libpq_->reported_backend_pid();
  const Rows row_security = SP_TRY(run_statement(Statement(sql::kAllowRowSecurity)));
  has_row_security_ = row_security.front().GetBool("is_allowed");
  if (!is_pooled_) {
    SP_TRY(run_statement(BuildSettingsStatement(false)));
    if (!options_.channel.empty()) {
      SP_TRY(run_statement(Statement(fmt::format(sql::kListen, options_.channel))));
    }
  }
  ++session_count_;
  return {};
}

Result<Rows> Connection::Run(const Statement& statement) {
  return SP_TRY(RunPipeline({&statement})).front();
}

Result<BatchResults> Connection::RunBatch(const Batch& batch,
                                          const std::function<void()>& after_send) {
  std::vector<const Statement*> statements;
  for (const Statement& statement : batch.preconditions()) statements.push_back(&statement);
  for (const Statement& statement : batch.statements()) statements.push_back(&statement);
  std::vector<Rows> results = SP_TRY(RunPipeline(std::move(statements), after_send));
  results.erase(results.begin(), results.begin() + std::ssize(batch.preconditions()));
  return BatchResults(std::move(results));
}

Result<std::vector<Rows>> Connection::RunPipeline(std::vector<const Statement*> statements,
                                                  const std::function<void()>& after_send) {
  SP_TRY(Connect());
  const bool should_prepare = options_.pin_plans && !is_pooled_;
  if (is_in_transaction_ || (!is_pooled_ && !has_row_security_)) {
    return libpq_->RunPipeline(statements, should_prepare, ComputeDeadline(), after_send);
  }

  const Batch begin = BuildBeginBatch();
  const Statement commit(sql::kCommit);
  auto position = statements.begin();
  for (const Statement& statement : begin.statements()) {
    position = statements.insert(position, &statement) + 1;
  }
  statements.push_back(&commit);
  auto results = libpq_->RunPipeline(statements, should_prepare, ComputeDeadline(), after_send);
  if (!results) {
    if (libpq_->is_broken() || !libpq_->RunScript(sql::kRollback, ComputeDeadline())) {
      libpq_.reset();
    }
    return results;
  }
  return std::vector(results->begin() + std::ssize(begin.statements()), results->end() - 1);
}

Status Connection::RunTransaction(const std::function<Status()>& body) {
  SP_TRY(Connect());
  is_in_transaction_ = true;
  Status status = [&]() -> Status {
    SP_TRY(RunBatch(BuildBeginBatch()));
    SP_TRY(body());
    return RunScript(sql::kCommit);
  }();
  if (!status && libpq_->is_in_transaction() && !RunScript(sql::kRollback)) libpq_.reset();
  is_in_transaction_ = false;
  return status;
}

Status Connection::RunTransactionWithSettings(Duration timeout, bool pin_plans,
                                              const std::function<Status()>& body) {
  return RunTransaction([&]() -> Status {
    SP_TRY(Query(sql::kApplySettings, true, std::to_string(timeout / std::chrono::milliseconds(1)),
                 pin_plans));
    return body();
  });
}

Status Connection::RunScript(std::string_view sql, const std::function<bool()>& should_wait) {
  SP_TRY(Connect());
  return libpq_->RunScript(sql, ComputeDeadline(), should_wait);
}

void Connection::DetectDisconnect() {
  // The first read returns the server's error message, and the second the end of the stream.
  for (int read_count = 0; libpq_ && read_count < 2; ++read_count) libpq_->TakeNotifications();
}

std::vector<std::string> Connection::Wait(const Wakeup& wakeup, Duration timeout) {
  if (!libpq_ || libpq_->is_broken() || options_.channel.empty()) {
    wakeup.Wait(timeout);
    return {};
  }
  // libpq may have buffered notifications that arrived with a query's result.
  std::vector<std::string> payloads = libpq_->TakeNotifications();
  if (!payloads.empty() || libpq_->is_broken()) return payloads;
  wakeup.Wait(timeout, libpq_->socket());
  return libpq_->TakeNotifications();
}

}  // namespace sidepost::postgres
