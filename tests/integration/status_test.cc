// `sidepost status` and the gauges.

#include <catch2/catch_test_macros.hpp>
#include "support/operator_fixture.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

TEST_CASE("status and the gauges report the backlog, the held key and its error") {
  OperatorFixture app("retry: {fast_delay: 1h}");
  CHECK(app.service.RunCommand({"status", "--check"}).exit_code == 0);
  Subscriber stream(app.sidecar.grpc(), "h");
  for (const char* payload : {"1", "2", "3"}) app.PublishEvent("order-7", payload);
  stream.Nack(stream.ReceiveDelivery(), "card\x1b[2J declined");
  app.WaitForRowCount(RowSet::kHolds, 1);
  app.db.Exec("SELECT sidepost.publish('Placed', 'later', deliver_at => now() + '1 day')");
  WaitUntil("the outbox backlog is 0", [&] { return app.GetStatus().outbox(0).backlog() == 0; });

  const v1::StatusResponse status = app.GetStatus();
  CHECK(status.health() == "degraded");
  CHECK(status.delayed() == 1);
  CHECK(status.replicas(0).relay());
  CHECK(status.replicas(0).attached(0) == "h");
  CHECK(status.outbox(0).types(0) == "Placed");
  CHECK(status.handlers(0).backlog() == 3);
  CHECK(status.handlers(0).has_oldest_age());
  REQUIRE(status.held_keys_size() == 1);
  CHECK(status.held_keys(0).key() == "order-7");
  CHECK(status.held_keys(0).attempts() == 1);

  const ProcessResult text_result = app.service.RunCommand({"status", "--check"});
  CHECK(text_result.exit_code == 1);
  CHECK(text_result.stdout_text.contains("card\\x1b[2J declined"));
  WaitUntil("the gauges are sampled",
            [&] { return app.sidecar.GetMetric("sidepost_held_keys") == 1; });
  CHECK(app.sidecar.GetMetric("sidepost_inbox_backlog", {R"(handler="h")"}) == 3);
  CHECK(app.sidecar.GetMetric("sidepost_oldest_held_age_seconds") > 0);

  app.sidecar.Stop();
  app.PublishEvent("order-8", "unsent");
  const v1::StatusResponse status_after_stop = app.GetStatus();
  CHECK(status_after_stop.health() == "unhealthy");
  CHECK(status_after_stop.problems(0) == "no replica is running");
  CHECK(status_after_stop.outbox(0).backlog() == 1);
}

TEST_CASE("status reports why a replica is unhealthy") {
  Database db;
  Service service(db, "publish: {Placed: ${TOPIC}}");
  service.kafka = "create_topics: false";
  const Sidecar sidecar(service);
  db.Exec("SELECT sidepost.publish('Placed', 'x')");
  WaitUntil("status names the missing topic", [&] {
    const auto status = RunJsonCommand<v1::StatusResponse>(service, {"status"});
    return status.outbox(0).backlog() == 1 && !status.problems().empty() &&
           status.problems(0).contains(service.topic);
  });
}

TEST_CASE("status names a backend that holds an ack, even to a role that cannot see its activity") {
  OperatorFixture app("ack_timeout: 1s");
  Service observer_service = app.service;
  const DatabaseUrl role = app.db.CreateRole();
  app.db.Exec("GRANT pg_read_all_data TO " + role.user);
  observer_service.database_url = role.ToString();
  Subscriber stream(app.sidecar.grpc(), "h");
  app.PublishEvent("k", "1");
  const Delivery delivery = stream.ReceiveDelivery();
  Session handler_session = app.BeginAckTransaction(delivery.token);

  v1::StatusResponse status;
  WaitUntil("the ack is overdue", [&] {
    status = RunJsonCommand<v1::StatusResponse>(observer_service, {"status"});
    return !status.overdue_acks().empty();
  });
  CHECK(status.overdue_acks(0).pid() == handler_session.QueryInt("SELECT pg_backend_pid()"));
  CHECK(status.overdue_acks(0).id() == delivery.id);
  handler_session.Exec("COMMIT");
  CHECK(app.GetStatus().overdue_acks().empty());
}

}  // namespace
}  // namespace sidepost::test
