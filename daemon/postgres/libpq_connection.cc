#include "postgres/libpq_connection.h"

#include <libpq-fe.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <algorithm>
#include <array>

#include "base/handle.h"
#include "base/text.h"
#include "postgres/url.h"

namespace sidepost::postgres {
namespace {

constexpr std::size_t kMaxPreparedStatements = 256;
constexpr std::size_t kMaxErrorLineBytes = 1000;
constexpr std::string_view kReadOnlySqlState = "25006";

std::string GetFirstLine(std::string_view text) {
  return ToPrintable(TrimWhitespace(text.substr(0, text.find('\n'))), kMaxErrorLineBytes);
}

std::string_view GetErrorField(const pg_result* result, int field) {
  const char* value = PQresultErrorField(result, field);
  return value == nullptr ? "" : value;
}

// Sidepost's own functions raise SP001 when a fencing check fails.
ErrorKind ClassifySqlState(std::string_view state) {
  const auto has_prefix = [&](std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return state.starts_with(prefix); });
  };
  if (has_prefix({"SP001"})) return ErrorKind::kStale;
  if (has_prefix({"23505", "55000"})) return ErrorKind::kConflict;
  if (has_prefix({"22", "23", "54", "P0001"})) return ErrorKind::kInvalid;
  if (has_prefix({"28", "42501"})) return ErrorKind::kDenied;
  if (has_prefix({"P0002", "42P01", "42704", "3F000"})) return ErrorKind::kNotFound;
  if (has_prefix({"08", kReadOnlySqlState, "40", "53", "55", "57", "58"})) {
    return ErrorKind::kUnavailable;
  }
  return ErrorKind::kInternal;
}

// libpq has no SQLSTATE for a failed connection. An unrecognized message counts as retriable.
ErrorKind ClassifyConnectionError(std::string_view message) {
  const bool is_denied = std::ranges::any_of(
      std::array{"authentication failed", "no password supplied", "pg_hba.conf", "does not exist",
                 "certificate", "permission denied", "not permitted to log in", "invalid sslmode",
                 "server does not support SSL"},
      [&](const char* phrase) { return message.contains(phrase); });
  return is_denied ? ErrorKind::kDenied : ErrorKind::kUnavailable;
}

// libpq can read less than a whole TLS record. The rest is then in OpenSSL's buffer, and poll()
// does not report it.
bool HasBufferedTlsData(PGconn* handle) {
  const auto* tls = static_cast<const SSL*>(PQsslStruct(handle, "OpenSSL"));
  return tls != nullptr && SSL_pending(tls) > 0;
}

// PQconsumeInput(), repeated until no data is left in OpenSSL's buffer.
bool ConsumeInput(PGconn* handle) {
  do {
    if (PQconsumeInput(handle) == 0) return false;
  } while (HasBufferedTlsData(handle));
  return true;
}

Status CheckServer(const PGconn* handle) {
  if (PQserverVersion(handle) < 140000) {
    return MakeError(ErrorKind::kInvalid, "Postgres {} is too old; Sidepost needs 14 or later",
                     PQserverVersion(handle) / 10000);
  }
  const char* encoding = PQparameterStatus(handle, "server_encoding");
  if (encoding != nullptr && std::string_view(encoding) != "UTF8" &&
      std::string_view(encoding) != "SQL_ASCII") {
    return MakeError(ErrorKind::kInvalid, "the database's encoding is {}; Sidepost needs UTF8",
                     encoding);
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<LibpqConnection>> LibpqConnection::Open(const std::string& url,
                                                               const std::string& application_name,
                                                               SchemaNames names) {
  if (const Status checked = CheckUrl(url); !checked) {
    return MakeError(checked.error().kind, "postgres.url: {}", checked.error().message);
  }
  // The URL overrides the parameters before it. SQL_ASCII disables encoding conversion.
  const auto parameters = std::to_array<std::pair<const char*, const char*>>(
      {{"connect_timeout", "4"},
       {"keepalives_idle", "10"},
       {"keepalives_interval", "3"},
       {"keepalives_count", "3"},
       {"tcp_user_timeout", "20000"},
       {"dbname", url.c_str()},
       {"target_session_attrs", "read-write"},
       {"application_name", application_name.c_str()},
       {"client_encoding", "SQL_ASCII"},
       {nullptr, nullptr}});
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : parameters) {
    keywords.push_back(keyword);
    values.push_back(value);
  }
  auto connection = std::make_unique<LibpqConnection>(
      PQconnectdbParams(keywords.data(), values.data(), 1), std::move(names));
  PGconn* handle = connection->handle_;
  if (PQstatus(handle) != CONNECTION_OK) {
    const std::string_view message = PQerrorMessage(handle);
    return MakeError(ClassifyConnectionError(message), "cannot connect to Postgres: {}",
                     GetFirstLine(message));
  }
  SP_TRY(CheckServer(handle));
  PQsetNoticeProcessor(handle, [](void*, const char*) {}, nullptr);
  PQsetnonblocking(handle, 1);
  return connection;
}

LibpqConnection::~LibpqConnection() { PQfinish(handle_); }

bool LibpqConnection::is_broken() const { return is_broken_ || PQstatus(handle_) != CONNECTION_OK; }

bool LibpqConnection::is_in_transaction() const {
  return PQtransactionStatus(handle_) != PQTRANS_IDLE;
}

int LibpqConnection::reported_backend_pid() const { return PQbackendPID(handle_); }

int LibpqConnection::socket() const { return PQsocket(handle_); }

std::unexpected<Error> LibpqConnection::MarkBroken(std::string_view cause) {
  is_broken_ = true;
  return MakeError(ErrorKind::kUnavailable, "lost the connection to Postgres: {}",
                   GetFirstLine(cause));
}

void LibpqConnection::SendStatement(const Statement& statement, bool should_prepare,
                                    std::vector<PendingCommand>& commands) {
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::string key = statement.sql();
  for (const auto& [oid, bytes] : statement.parameters()) {
    types.push_back(oid);
    values.push_back(bytes ? bytes->data() : nullptr);
    lengths.push_back(bytes ? static_cast<int>(bytes->size()) : 0);
    AppendBigEndian(oid, key);
  }
  const int parameter_count = static_cast<int>(types.size());
  const std::vector<int> binary_formats(types.size(), 1);

  auto prepared = prepared_names_.find(key);
  if (prepared == prepared_names_.end() && should_prepare &&
      prepared_names_.size() < kMaxPreparedStatements) {
    prepared = prepared_names_.emplace(key, fmt::format("s{}", ++prepared_count_)).first;
    is_broken_ |= PQsendPrepare(handle_, prepared->second.c_str(),
                                SubstituteSchema(statement.sql(), names_).c_str(), parameter_count,
                                types.data()) == 0;
    commands.push_back({.prepared_key = std::move(key)});
  }
  const int is_queued =
      prepared != prepared_names_.end()
          ? PQsendQueryPrepared(handle_, prepared->second.c_str(), parameter_count, values.data(),
                                lengths.data(), binary_formats.data(), 1)
          : PQsendQueryParams(handle_, SubstituteSchema(statement.sql(), names_).c_str(),
                              parameter_count, types.data(), values.data(), lengths.data(),
                              binary_formats.data(), 1);
  is_broken_ |= is_queued == 0;
  commands.emplace_back();
}

Result<pg_result*> LibpqConnection::WaitForResult(Instant deadline,
                                                  const std::function<bool()>& should_wait) {
  while (PQisBusy(handle_) != 0) {
    const int has_unsent_data = PQflush(handle_);
    if (has_unsent_data < 0) return MarkBroken(PQerrorMessage(handle_));
    if (PQisBusy(handle_) == 0) break;  // PQflush() also reads.
    pollfd descriptor{.fd = socket(), .events = POLLIN, .revents = 0};
    if (has_unsent_data > 0) descriptor.events |= POLLOUT;
    const auto remaining = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const auto timeout_ms = static_cast<int>(std::clamp<std::int64_t>(remaining.count(), 0, 1000));
    if (!HasBufferedTlsData(handle_) && poll(&descriptor, 1, timeout_ms) == 0) {
      if (Clock::now() >= deadline) return MarkBroken("no response before the query's deadline");
      if (should_wait && !should_wait()) return MarkBroken("the query was abandoned");
    }
    if (!ConsumeInput(handle_)) return MarkBroken(PQerrorMessage(handle_));
  }
  return PQgetResult(handle_);
}

// The error's DETAIL field is omitted, since it may quote a row.
std::optional<Error> LibpqConnection::ExtractError(const pg_result* result) {
  if (PQresultStatus(result) != PGRES_FATAL_ERROR) return std::nullopt;
  const std::string_view state = GetErrorField(result, PG_DIAG_SQLSTATE);
  if (state.empty()) return MarkBroken(PQresultErrorMessage(result)).error();
  // "cached plan must not change result type" has only the generic SQLSTATE 0A000.
  const bool has_stale_plan =
      state == "0A000" && GetErrorField(result, PG_DIAG_SOURCE_FUNCTION) == "RevalidateCachedQuery";
  // Reconnecting discards the prepared statements, and selects a writable host of the URL.
  is_broken_ |= has_stale_plan || state == kReadOnlySqlState;
  Error error{.kind = has_stale_plan ? ErrorKind::kStale : ClassifySqlState(state),
              .message = GetFirstLine(GetErrorField(result, PG_DIAG_MESSAGE_PRIMARY))};
  if (GetErrorField(result, PG_DIAG_SOURCE_FUNCTION) == "check_enable_rls") {
    is_broken_ = true;  // A new session checks the policies again.
    error.message +=
        "; disable row-level security on that table, or give Sidepost's role BYPASSRLS or a policy "
        "FOR ALL USING (true)";
  } else if (const std::string_view hint = GetErrorField(result, PG_DIAG_MESSAGE_HINT);
             !hint.empty()) {
    error.message += "; " + GetFirstLine(hint);
  }
  return error;
}

Result<std::vector<Rows>> LibpqConnection::RunPipeline(std::span<const Statement* const> statements,
                                                       bool should_prepare, Instant deadline,
                                                       const std::function<void()>& after_send) {
  std::vector<PendingCommand> commands;
  PQenterPipelineMode(handle_);
  for (const Statement* statement : statements) SendStatement(*statement, should_prepare, commands);
  if (is_broken_ || PQpipelineSync(handle_) == 0) return MarkBroken(PQerrorMessage(handle_));
  if (after_send) after_send();

  std::vector<Rows> results;
  std::optional<Error> error;
  // A failed commit adds an error result after the last command's result.
  for (std::size_t index = 0;;) {
    const auto result = WaitForResult(deadline);
    if (!result) return std::unexpected(error.value_or(result.error()));
    if (*result == nullptr) {
      if (PQstatus(handle_) == CONNECTION_OK) continue;
      return std::unexpected(error.value_or(MarkBroken(PQerrorMessage(handle_)).error()));
    }
    Rows rows(*result);
    if (PQresultStatus(*result) == PGRES_PIPELINE_SYNC) break;
    if (!error) error = ExtractError(*result);
    if (index < commands.size() && commands[index].prepared_key.empty()) {
      results.push_back(std::move(rows));
    } else if (index < commands.size() && error) {
      prepared_names_.erase(commands[index].prepared_key);
    }
    ++index;
  }
  PQexitPipelineMode(handle_);
  if (error) return std::unexpected(*error);
  return results;
}

Status LibpqConnection::RunScript(std::string_view sql, Instant deadline,
                                  const std::function<bool()>& should_wait) {
  if (PQsendQuery(handle_, SubstituteSchema(sql, names_).c_str()) == 0) {
    return MarkBroken(PQerrorMessage(handle_));
  }
  std::optional<Error> error;
  while (pg_result* result = SP_TRY(WaitForResult(deadline, should_wait))) {
    const Rows owner(result);
    if (!error) error = ExtractError(result);
  }
  if (error) return std::unexpected(*error);
  return {};
}

std::vector<std::string> LibpqConnection::TakeNotifications() {
  is_broken_ |= !ConsumeInput(handle_);
  std::vector<std::string> payloads;
  while (const Handle<PGnotify, PQfreemem> notification{PQnotifies(handle_)}) {
    payloads.emplace_back(notification->extra);
  }
  return payloads;
}

}  // namespace sidepost::postgres
