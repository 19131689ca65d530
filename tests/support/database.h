// A Postgres client on plain libpq. It shares no code with the daemon.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/environment.h"

struct pg_conn;

namespace sidepost::test {

// Text parameters for $1, $2, ...; nullopt is NULL.
using Parameters = std::vector<std::optional<std::string>>;
using Rows = std::vector<std::vector<std::string>>;

// One blocking connection. SQL without parameters may hold several statements. Values are returned
// as text, and NULL as "NULL". A failed statement throws.
class Session {
 public:
  explicit Session(const std::string& url);

  void Exec(const std::string& sql, const Parameters& parameters = {});
  Rows Query(const std::string& sql, const Parameters& parameters = {});

  // The first column of every row.
  std::vector<std::string> QueryColumn(const std::string& sql, const Parameters& parameters = {});

  // The first column of the only row.
  std::string QueryText(const std::string& sql, const Parameters& parameters = {});
  int64_t QueryInt(const std::string& sql, const Parameters& parameters = {});
  bool QueryBool(const std::string& sql, const Parameters& parameters = {});

  // Returns "<SQLSTATE> <message, detail and hint>". Throws if `sql` succeeds.
  std::string ExecExpectingError(const std::string& sql, const Parameters& parameters = {});

  // Runs a COPY ... FROM STDIN statement.
  void CopyFromStdin(const std::string& sql, std::string_view data);

 private:
  std::shared_ptr<pg_conn> connection_;
};

// A postgresql://user:password@host:port/database URL, split into its components.
struct DatabaseUrl {
  static DatabaseUrl Parse(const std::string& url);
  std::string ToString() const;

  std::string user;
  std::string password;
  std::string host;
  int port = 0;
  std::string database;
};

// A new, empty database and a session on it. The destructor drops the database and its roles.
class Database : public Session {
 public:
  explicit Database(const std::string& server_url = GetSharedDatabaseUrl());
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  const std::string& url() const { return url_; }
  std::string name() const { return DatabaseUrl::Parse(url_).database; }

  // The URL of this database through a proxy, a pooler or a standby on `port`.
  std::string GetUrlWithPort(int port) const;

  Session Connect() const { return Session(url_); }

  // Creates a role with LOGIN and no other privilege, and returns its URL for this database.
  DatabaseUrl CreateRole();

  // Replaces this object's own session, after the server restarted.
  void Reconnect();

 private:
  Database(std::string server_url, std::string url);

  std::string server_url_;
  std::string url_;
  std::vector<std::string> roles_;
};

}  // namespace sidepost::test
