// A running service that consumes its own events, for tests of delivery.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

#include "support/database.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/wait.h"

namespace sidepost::test {

// Its handler is named `h`. `handler_settings` are added to that handler, in YAML flow style.
struct InboxFixture {
  explicit InboxFixture(const std::string& handler_settings = "",
                        const std::string& extra_yaml = "")
      : service(db, fmt::format("publish: {{Placed: ${{TOPIC}}}}\n"
                                "handlers: {{h: {{topics: [${{TOPIC}}], {}}}}}\n{}",
                                handler_settings, extra_yaml)),
        sidecar(service) {}

  void PublishEvent(const std::string& key, const std::string& payload) {
    db.Exec("SELECT sidepost.publish('Placed', $1::text, key => $2::text)", {payload, key});
  }

  // Publishes payloads 1 to `count`, each with a distinct key.
  void PublishDistinctKeys(int count) {
    db.Exec("SELECT sidepost.publish('Placed', n::text, key => n) FROM generate_series(1, $1) n",
            {std::to_string(count)});
  }

  // Returns a session whose open transaction has acked `token`. Throws if the token is stale.
  Session BeginAckTransaction(const std::string& token) const {
    Session session = db.Connect();
    session.Exec("BEGIN");
    if (!session.QueryBool("SELECT sidepost.ack($1)", {token})) {
      throw std::runtime_error("sidepost.ack returned false for token " + token);
    }
    return session;
  }

  int64_t CountRows(RowSet rows) { return private_tables::CountRows(db, rows); }

  void WaitForRowCount(RowSet rows, int64_t row_count) {
    private_tables::WaitForRowCount(db, rows, row_count);
  }

  // {reason, attempts, error} of each dead letter, oldest first.
  Rows ListDeadLetters() {
    using enum DeadLetterField;
    return private_tables::ListDeadLetters(db, {kReason, kAttempts, kError});
  }

  Database db;
  Service service;
  Sidecar sidecar;
};

}  // namespace sidepost::test
