// The sidecar and the operator commands behind PgBouncer in transaction mode.

#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>
#include <string>
#include "support/counter_workload.h"
#include "support/operator_fixture.h"
#include "support/servers.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE("every guarantee holds through PgBouncer with an unprivileged role") {
  const PrivatePostgres postgres;
  const PgBouncer pooler(postgres);
  Database db(postgres.url());
  DatabaseUrl role = db.CreateRole();
  db.Exec(fmt::format("GRANT CREATE ON DATABASE {0} TO {1}; GRANT CREATE ON SCHEMA public TO {1}",
                      db.name(), role.user));
  role.port = pooler.port();
  Service service(db, CounterWorkload::kTopology);
  service.database_url = role.ToString();
  CounterWorkload workload(role.ToString());
  Replica first(service, workload);
  const Replica second(service, workload);
  {
    const auto load = workload.IncrementInBackground();
    workload.MeasureRoundTrip();
    postgres.Kill();
    postgres.Start();
    workload.MeasureRoundTrip();
    first.sidecar.Freeze();
    workload.MeasureRoundTrip();
    first.sidecar.Unfreeze();
    workload.MeasureRoundTrip();
  }
  CHECK(workload.FindViolations() == kNoViolations);
  CHECK(service.RunCommand({"status"}).stdout_text.contains("count"));
}

TEST_CASE("an application that idles in a transaction on a shared pool is not terminated") {
  const PrivatePostgres server;
  const PgBouncer pooler(server);
  const Database db(server.url());
  Service service(db, kSelfConsumingTopology);
  service.database_url = db.GetUrlWithPort(pooler.port());
  const Sidecar sidecar(service);
  // Before 1.22, PgBouncer leaves the previous client's application_name set in the same way.
  Session application(service.database_url);
  application.Exec("BEGIN; SET LOCAL application_name = 'sidepost relay'");
  application.Exec("SELECT sidepost.publish('Placed', 'x'); SET CONSTRAINTS ALL IMMEDIATE");
  CHECK(RemainsTrueFor([&] { return !sidecar.ReadLog().contains("terminated"); }, 7s));
  application.Exec("COMMIT");
  CHECK(Subscriber(sidecar.grpc(), "h").ReceiveDelivery().payload == "x");
}

TEST_CASE("the operator commands work through PgBouncer, with a custom schema name") {
  const PrivatePostgres server;
  const PgBouncer pooler(server);
  Database db(server.url());
  Service service(db, std::string(kSelfConsumingTopology) +
                          "retention: {outbox: 1s, inbox: 1s, dead_letters: 1h, replays: 1h}");
  service.database_url = db.GetUrlWithPort(pooler.port());
  service.postgres = "schema: Other-Name";
  const Sidecar sidecar(service);
  Subscriber stream(sidecar.grpc(), "h");
  db.Exec(R"(SELECT "Other-Name".publish('Placed', 'x', key => 'k'))");
  stream.Reject(stream.ReceiveDelivery());
  WaitUntil("retention has deleted both rows",
            [&] { return sidecar.GetMetric("sidepost_retention_deleted_total") == 2; });

  CHECK(RunJsonCommand<v1::StatusResponse>(service, {"status"}).inbox_dead_letters() == 1);
  CHECK(RunJsonCommand<v1::SearchResponse>(service, {"search", "--key", "k"}).entries(0).state() ==
        "dead");
  CHECK(RunJsonCommand<v1::ChangeResponse>(service, {"replay"}).affected() == 1);
  CHECK(stream.ReceiveDelivery().payload == "x");
  CHECK(RunJsonCommand<v1::ChangeResponse>(service, {"erase", "--key", "k", "--cancel-unfinished"})
            .affected() == 2);
}

}  // namespace
}  // namespace sidepost::test
