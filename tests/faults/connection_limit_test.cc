// The number of Postgres connections that replicas hold.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <list>
#include <string>
#include <vector>

#include "support/servers.h"
#include "support/sidecar.h"

namespace sidepost::test {
namespace {

TEST_CASE("a standby holds three connections and current gauges, and status warns near the limit") {
  const PrivatePostgres postgres({"max_connections=30"});
  Database db(postgres.url());
  const Service service(db, kSelfConsumingTopology);
  std::list<Sidecar> replicas;
  for (int index = 0; index < 4; ++index) replicas.emplace_back(service);
  db.Exec("SELECT sidepost.publish('Placed', n::text) FROM generate_series(1, 7) n");
  for (const Sidecar& replica : replicas) {
    WaitUntil("the replica's gauge shows the backlog",
              [&] { return replica.GetMetric("sidepost_inbox_backlog") == 7; });
  }
  const auto count_sessions = [&](const std::string& name_pattern) {
    return db.QueryInt(
        "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' "
        "AND application_name LIKE $1",
        {name_pattern});
  };
  CHECK(TryWaitUntil([&] { return count_sessions("sidepost %") == (4 * 3) + 1; }, 10s));
  CHECK(count_sessions("sidepost relay") == 1);
  CHECK_FALSE(service.RunCommand({"status"}).stdout_text.contains("max_connections"));

  std::vector<Session> application_sessions;
  while (count_sessions("%") < 25) application_sessions.push_back(db.Connect());
  CHECK_THAT(service.RunCommand({"status"}).stdout_text,
             Catch::Matchers::ContainsSubstring("of 27 Postgres connections are in use"));
}

}  // namespace
}  // namespace sidepost::test
