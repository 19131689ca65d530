// The Admin gRPC service, and its equivalence to the CLI.

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "sidepost/v1/admin.grpc.pb.h"
#include "support/operator_fixture.h"
#include "support/order_checker.h"

namespace sidepost::test {
namespace {

// A second replica of the service, with the Admin service enabled.
class AdminReplica {
 public:
  explicit AdminReplica(Service service)
      : sidecar_([&] {
          service.listen += ", admin: '127.0.0.1:0'";
          return service;
        }()),
        stub_(grpc::CreateChannel(sidecar_.admin(), grpc::InsecureChannelCredentials())) {}

  template <typename Request, typename Response>
  using Method = grpc::Status (v1::Admin::Stub::*)(grpc::ClientContext*, const Request&, Response*);

  template <typename Request, typename Response>
  Response CallMethod(Method<Request, Response> method, const std::string& json,
                      grpc::StatusCode expected_code = grpc::OK) {
    Request request;
    REQUIRE(google::protobuf::util::JsonStringToMessage(json, &request).ok());
    return CallMethod(method, request, expected_code);
  }

  template <typename Request, typename Response>
  Response CallMethod(Method<Request, Response> method, const Request& request,
                      grpc::StatusCode expected_code) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + kDefaultTimeout);
    Response response;
    const grpc::Status status = (stub_.*method)(&context, request, &response);
    INFO(request.ShortDebugString() << ": " << status.error_message());
    REQUIRE(status.error_code() == expected_code);
    return response;
  }

 private:
  Sidecar sidecar_;
  v1::Admin::Stub stub_;
};

using AdminStub = v1::Admin::Stub;

TEST_CASE("500 dead letters are summarized, replayed once and in order, and audited") {
  const bool uses_grpc = GENERATE(false, true);
  CAPTURE(uses_grpc);
  OperatorFixture app("retry: {max_attempts: 1}, circuit_breaker: off");
  AdminReplica admin(app.service);
  const auto run_replay = [&](bool is_dry_run, const std::string& reason) {
    Arguments arguments{"replay", "--handler", "h", "--by", "ada", "--why", reason};
    if (is_dry_run) arguments.emplace_back("--dry-run");
    const std::string json = fmt::format(
        R"({{"filter": {{"handler": "h"}}, "intent": {{"by": "ada", "why": "{}", "dry_run": {}}}}})",
        reason, is_dry_run);
    return uses_grpc ? admin.CallMethod(&AdminStub::Replay, json).affected()
                     : app.RunChangeCommand(arguments);
  };
  {
    const BackgroundHandler failing_handler(app.sidecar.grpc(), "h",
                                            [](auto& stream, const auto& delivery) {
                                              stream.Nack(delivery, "column total does not exist");
                                            });
    app.db.Exec(
        "SELECT sidepost.publish('Placed', n::text, key => n % 10) FROM generate_series(1, 500) n");
    app.WaitForRowCount(RowSet::kDeadLetters, 500);
  }

  const auto summary = uses_grpc ? admin.CallMethod(&AdminStub::SummarizeDeadLetters, "{}")
                                 : RunJsonCommand<v1::SummarizeDeadLettersResponse>(
                                       app.service, {"dead-letters", "summary"});
  REQUIRE(summary.groups_size() == 1);
  CHECK(summary.groups(0).pending() == 500);
  CHECK(summary.groups(0).type() == "Placed");
  CHECK(summary.groups(0).reason() == "RETRY_EXHAUSTED");
  CHECK(summary.groups(0).last_error() == "column total does not exist");

  Subscriber fixed_handler(app.sidecar.grpc(), "h", {.max_in_flight = 50});
  const std::string dump_before = app.DumpMessageTables();
  CHECK(run_replay(true, "preview") == 500);
  CHECK((app.DumpMessageTables() == dump_before));

  CHECK(run_replay(false, "fixed") == 500);
  NumberedEvents published;
  NumberedEvents replayed;
  for (int number = 1; number <= 500; ++number)
    published.push_back({std::to_string(number % 10), number});
  for (const Delivery& delivery : fixed_handler.ReceiveAndAck(500)) {
    REQUIRE(delivery.replay);
    replayed.push_back({*delivery.key, std::stoi(*delivery.payload)});
  }
  CHECK(FindViolations(published, replayed, Duplicates::kForbidden) == kNoViolations);
  app.WaitForRowCount(RowSet::kFinished, 500);

  CHECK(run_replay(false, "again") == 0);
  CHECK(app.CountRows(RowSet::kQueue) == 0);
  CHECK(app.CountRows(RowSet::kDeadLettersReplayed) == 500);

  const auto audit_log = uses_grpc
                             ? admin.CallMethod(&AdminStub::ListReplays, "{}")
                             : RunJsonCommand<v1::ListReplaysResponse>(app.service, {"replays"});
  std::vector<std::string> audit_rows;
  for (const v1::AuditRow& row : audit_log.replays()) {
    audit_rows.push_back(fmt::format("{} {} {} {} {}", row.action(), row.by(), row.why(),
                                     row.dry_run(), row.affected()));
  }
  CHECK(audit_rows == std::vector<std::string>{"replay ada again false 0",
                                               "replay ada fixed false 500",
                                               "replay ada preview true 500"});
}

TEST_CASE(
    "the Admin service implements every command, and maps each bad request to a status code") {
  OperatorFixture app;
  AdminReplica admin(app.service);
  app.PublishEvent("k", "héllo");
  app.WaitForRowCount(RowSet::kQueue, 1);

  CHECK(admin.CallMethod(&AdminStub::Status, "{}").replicas_size() == 2);
  const auto search_response = admin.CallMethod(&AdminStub::Search, R"({"filter": {"key": "k"}})");
  REQUIRE(search_response.entries_size() == 2);
  const auto show_response = admin.CallMethod(
      &AdminStub::Show,
      fmt::format(R"({{"id": "{}", "max_payload_bytes": 2}})", search_response.entries(0).id()));
  CHECK(show_response.entries(0).payload() == "h");
  CHECK(show_response.entries(0).payload_size() == 6);
  CHECK(admin.CallMethod(&AdminStub::ListDeadLetters, "{}").dead_letters().empty());
  CHECK(admin.CallMethod(&AdminStub::Pause, R"({"handler": "h"})").affected() == 1);
  CHECK(admin.CallMethod(&AdminStub::Resume, R"({"handler": "h"})").affected() == 1);
  CHECK(admin.CallMethod(&AdminStub::Retry, "{}").affected() == 0);
  CHECK(admin.CallMethod(&AdminStub::Reject, R"({"filter": {"key": "k"}})").affected() == 0);
  CHECK(
      admin.CallMethod(&AdminStub::DiscardDeadLetters, R"({"filter": {"key": "k"}})").affected() ==
      0);
  admin.CallMethod(&AdminStub::Erase, R"({"filter": {"key": "k"}})", grpc::FAILED_PRECONDITION);
  CHECK(admin.CallMethod(&AdminStub::Erase, R"({"keys": ["k"], "cancel_unfinished": true})")
            .affected() == 2);
  const std::string seek_request =
      fmt::format(R"({{"topic": "{}", "start": true}})", app.service.topic);
  CHECK(admin.CallMethod(&AdminStub::Seek, seek_request).affected() == 1);
  CHECK(std::ranges::count_if(
            admin.CallMethod(&AdminStub::ListReplays, "{}").replays(),
            [](const v1::AuditRow& row) { return row.by().contains("127.0.0.1"); }) == 7);

  admin.CallMethod(&AdminStub::Retire, R"({"handler": "h"})", grpc::FAILED_PRECONDITION);
  admin.CallMethod(&AdminStub::Pause, R"({"handler": "unknown"})", grpc::NOT_FOUND);
  admin.CallMethod(&AdminStub::Erase, R"({"filter": {"key": "k", "type": "T"}})",
                   grpc::INVALID_ARGUMENT);
  admin.CallMethod(&AdminStub::Erase, R"({"keys": ["k", ""]})", grpc::INVALID_ARGUMENT);
  admin.CallMethod(&AdminStub::Replay, R"({"filter": {"type": "\u0000"}})", grpc::INVALID_ARGUMENT);
  v1::ReplayRequest overflowing_request;
  overflowing_request.mutable_filter()->mutable_to()->set_seconds(INT64_MAX);
  admin.CallMethod(&AdminStub::Replay, overflowing_request, grpc::INVALID_ARGUMENT);
  CHECK(app.CountRows(RowSet::kAuditLog) == 7);
}

}  // namespace
}  // namespace sidepost::test
