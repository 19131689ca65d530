// Handler.Handle: delivery to gRPC callback handlers.

#include <fmt/format.h>
#include <grpcpp/grpcpp.h>
#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>
#include "sidepost/v1/sidecar.grpc.pb.h"
#include "support/inbox_fixture.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

// An application that serves Handler.Handle.
class CallbackServer final : public v1::Handler::Service {
 public:
  using Responder =
      std::function<grpc::Status(grpc::ServerContext&, const v1::Delivery&, v1::Outcome&)>;

  CallbackServer(const std::string& address, Responder responder)
      : responder_(std::move(responder)) {
    grpc::ServerBuilder builder;
    server_ = builder.AddListeningPort(address, grpc::InsecureServerCredentials())
                  .RegisterService(this)
                  .BuildAndStart();
  }
  CallbackServer(const CallbackServer&) = delete;
  CallbackServer& operator=(const CallbackServer&) = delete;
  ~CallbackServer() override { server_->Shutdown(std::chrono::system_clock::now()); }

  // "payload:attempt" of each call.
  std::vector<std::string> ListCalls() {
    const std::scoped_lock lock(mutex_);
    return calls_;
  }

 private:
  grpc::Status Handle(grpc::ServerContext* context, const v1::Delivery* delivery,
                      v1::Outcome* outcome) override {
    {
      const std::scoped_lock lock(mutex_);
      calls_.push_back(fmt::format("{}:{}", delivery->message().payload(), delivery->attempt()));
    }
    return responder_(*context, *delivery, *outcome);
  }

  Responder responder_;
  std::mutex mutex_;
  std::vector<std::string> calls_;
  std::unique_ptr<grpc::Server> server_;
};

grpc::Status RespondWithAck(grpc::ServerContext& /*context*/, const v1::Delivery& /*delivery*/,
                            v1::Outcome& outcome) {
  outcome.mutable_ack();
  return grpc::Status::OK;
}

TEST_CASE("a callback's error status is a nack, and an unavailable callback costs no attempt") {
  const TempDirectory directory;
  const std::string address = "unix:" + directory.path() + "/app.sock";
  InboxFixture app("callback: '" + address + "', retry: {max_attempts: 3, fast_delay: 10ms}");
  CHECK(Subscriber(app.sidecar.grpc(), "h").WaitForEnd().code == "FAILED_PRECONDITION");
  app.PublishEvent("k", "1");
  app.PublishEvent("k", "2");
  app.WaitForRowCount(RowSet::kQueue, 2);
  {
    CallbackServer failing_server(address, [](auto& context, const auto& delivery, auto& outcome) {
      if (delivery.attempt() == 3) return RespondWithAck(context, delivery, outcome);
      return grpc::Status(delivery.attempt() == 1 ? grpc::INTERNAL : grpc::UNAVAILABLE,
                          "handler error");
    });
    app.WaitForRowCount(RowSet::kFinished, 2);
    CHECK(failing_server.ListCalls() ==
          std::vector<std::string>{"1:1", "1:2", "1:3", "2:1", "2:2", "2:3"});
  }
  app.PublishEvent("k", "3");
  app.WaitForRowCount(RowSet::kInbox, 3);
  CallbackServer restarted_server(address, RespondWithAck);
  app.WaitForRowCount(RowSet::kFinished, 3);
  CHECK(restarted_server.ListCalls() == std::vector<std::string>{"3:1"});
}

TEST_CASE("a callback's error after a committed ack is a conflict, and its timeout is not") {
  const TempDirectory directory;
  const std::string address = "unix:" + directory.path() + "/app.sock";
  InboxFixture app("callback: '" + address + "', ack_timeout: 2s");
  const CallbackServer server(address, [&](auto& context, const auto& delivery, auto&) {
    app.BeginAckTransaction(delivery.token()).Exec("COMMIT");
    if (delivery.message().payload() == "timeout") {
      WaitUntil("the call is cancelled", [&] { return context.IsCancelled(); });
    }
    return grpc::Status(grpc::UNKNOWN, delivery.message().payload());
  });
  app.PublishEvent("k", "timeout");
  app.PublishEvent("k", "exception");
  app.WaitForRowCount(RowSet::kFinished, 2);
  app.WaitForRowCount(RowSet::kDeadLetters, 1);
  CHECK(app.ListDeadLetters() == Rows{{"OUTCOME_CONFLICT", "1", "UNKNOWN: exception"}});
}

TEST_CASE("calls aborted by the application's exit cost no attempt, and concurrency bounds them") {
  const TempDirectory directory;
  const std::string address = "unix:" + directory.path() + "/app.sock";
  InboxFixture app("callback: '" + address + "', concurrency: 3, retry: {max_attempts: 1}");
  app.PublishDistinctKeys(10);
  app.WaitForRowCount(RowSet::kQueue, 10);
  {
    CallbackServer blocking_server(address, [](auto& context, const auto&, auto&) {
      WaitUntil("the call is cancelled", [&] { return context.IsCancelled(); });
      return grpc::Status::CANCELLED;
    });
    WaitUntil("three calls are made", [&] { return blocking_server.ListCalls().size() == 3; });
    CHECK(RemainsTrueFor([&] { return blocking_server.ListCalls().size() == 3; }, 200ms));
  }
  const CallbackServer restarted_server(address, RespondWithAck);
  app.WaitForRowCount(RowSet::kQueue, 0);
  CHECK(app.ListDeadLetters().empty());
}

}  // namespace
}  // namespace sidepost::test
