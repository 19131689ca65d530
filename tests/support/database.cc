#include "support/database.h"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <array>
#include <stdexcept>
#include <utility>

namespace sidepost::test {
namespace {

using QueryResult = std::unique_ptr<PGresult, decltype(&PQclear)>;

QueryResult SendQuery(PGconn* connection, const std::string& sql, const Parameters& parameters) {
  if (parameters.empty()) return {PQexec(connection, sql.c_str()), PQclear};
  std::vector<const char*> values;
  for (const auto& parameter : parameters) {
    values.push_back(parameter ? parameter->c_str() : nullptr);
  }
  return {PQexecParams(connection, sql.c_str(), static_cast<int>(values.size()), nullptr,
                       values.data(), nullptr, nullptr, 0),
          PQclear};
}

bool HasFailed(const QueryResult& result) {
  return PQresultStatus(result.get()) == PGRES_FATAL_ERROR;
}

void ThrowIfFailed(PGconn* connection, const QueryResult& result, const std::string& sql) {
  if (HasFailed(result)) {
    throw std::runtime_error(fmt::format("{}in: {:.500}", PQerrorMessage(connection), sql));
  }
}

std::string CreateEmptyDatabase(const std::string& server_url) {
  auto url = DatabaseUrl::Parse(server_url);
  url.database = GenerateUniqueName("test");
  Session(server_url).Exec("CREATE DATABASE " + url.database);
  return url.ToString();
}

}  // namespace

Session::Session(const std::string& url) {
  const std::array<const char*, 3> keys{"connect_timeout", "dbname", nullptr};
  const std::array<const char*, 3> values{"20", url.c_str(), nullptr};
  connection_.reset(PQconnectdbParams(keys.data(), values.data(), 1), PQfinish);
  if (PQstatus(connection_.get()) != CONNECTION_OK) {
    throw std::runtime_error(PQerrorMessage(connection_.get()));
  }
  PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
}

void Session::Exec(const std::string& sql, const Parameters& parameters) { Query(sql, parameters); }

Rows Session::Query(const std::string& sql, const Parameters& parameters) {
  const auto result = SendQuery(connection_.get(), sql, parameters);
  ThrowIfFailed(connection_.get(), result, sql);
  Rows rows;
  for (int row = 0; row < PQntuples(result.get()); ++row) {
    auto& values = rows.emplace_back();
    for (int column = 0; column < PQnfields(result.get()); ++column) {
      const bool is_null = PQgetisnull(result.get(), row, column) != 0;
      values.emplace_back(is_null ? "NULL" : PQgetvalue(result.get(), row, column));
    }
  }
  return rows;
}

std::vector<std::string> Session::QueryColumn(const std::string& sql,
                                              const Parameters& parameters) {
  std::vector<std::string> values;
  for (auto& row : Query(sql, parameters)) values.push_back(std::move(row.at(0)));
  return values;
}

std::string Session::QueryText(const std::string& sql, const Parameters& parameters) {
  auto values = QueryColumn(sql, parameters);
  if (values.size() != 1) {
    throw std::runtime_error(fmt::format("expected 1 row, got {}, from: {}", values.size(), sql));
  }
  return std::move(values.front());
}

int64_t Session::QueryInt(const std::string& sql, const Parameters& parameters) {
  return std::stoll(QueryText(sql, parameters));
}

bool Session::QueryBool(const std::string& sql, const Parameters& parameters) {
  return QueryText(sql, parameters) == "t";
}

std::string Session::ExecExpectingError(const std::string& sql, const Parameters& parameters) {
  const auto result = SendQuery(connection_.get(), sql, parameters);
  if (!HasFailed(result)) throw std::runtime_error("expected an error from: " + sql);
  const char* sqlstate = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
  return fmt::format("{} {}", sqlstate != nullptr ? sqlstate : "",
                     PQerrorMessage(connection_.get()));
}

void Session::CopyFromStdin(const std::string& sql, std::string_view data) {
  PGconn* connection = connection_.get();
  ThrowIfFailed(connection, SendQuery(connection, sql, {}), sql);
  PQputCopyData(connection, data.data(), static_cast<int>(data.size()));
  PQputCopyEnd(connection, nullptr);
  ThrowIfFailed(connection, QueryResult(PQgetResult(connection), PQclear), sql);
}

DatabaseUrl DatabaseUrl::Parse(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  if (!options) throw std::runtime_error("not a Postgres connection string: " + url);
  const auto get_option = [&](std::string_view keyword,
                              const char* default_value = "") -> std::string {
    for (const auto* option = options.get(); option->keyword != nullptr; ++option) {
      if (option->keyword == keyword && option->val != nullptr) return option->val;
    }
    return default_value;
  };
  return {.user = get_option("user"),
          .password = get_option("password"),
          .host = get_option("host"),
          .port = std::stoi(get_option("port", "5432")),
          .database = get_option("dbname")};
}

std::string DatabaseUrl::ToString() const {
  return fmt::format("postgresql://{}:{}@{}:{}/{}", user, password, host, port, database);
}

Database::Database(const std::string& server_url)
    : Database(server_url, CreateEmptyDatabase(server_url)) {}

Database::Database(std::string server_url, std::string url)
    : Session(url), server_url_(std::move(server_url)), url_(std::move(url)) {}

Database::~Database() {
  try {
    Session server(server_url_);
    server.Exec(fmt::format("DROP DATABASE {} WITH (FORCE)", name()));
    for (const auto& role : roles_) server.Exec("DROP ROLE " + role);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The test's private server is stopped.
  }
}

std::string Database::GetUrlWithPort(int port) const {
  auto url = DatabaseUrl::Parse(url_);
  url.port = port;
  return url.ToString();
}

DatabaseUrl Database::CreateRole() {
  auto url = DatabaseUrl::Parse(url_);
  url.user = GenerateUniqueName("role");
  url.password = GenerateUniqueName("password");
  Exec(fmt::format("CREATE ROLE {} LOGIN PASSWORD '{}'", url.user, url.password));
  roles_.push_back(url.user);
  return url;
}

void Database::Reconnect() { static_cast<Session&>(*this) = Connect(); }

}  // namespace sidepost::test
