// Peak memory with many handlers, clients that do not read, and large Publish calls.

#include <fmt/core.h>
#include <grpcpp/grpcpp.h>

#include <catch2/catch_test_macros.hpp>
#include <cstddef>
#include <cstdint>
#include <future>
#include <list>
#include <string>
#include <vector>

#include "support/kafka_client.h"
#include "support/private_tables.h"
#include "support/publish_client.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

constexpr int64_t kContainerLimitBytes = 256 << 20;
constexpr size_t kLargePayloadBytes = 900'000;

// A service with the handlers h0, h1, ... on one topic, which has `record_count` large records.
Service CreateFanOutService(const Database& db, int handler_count, int record_count,
                            const std::string& handler_settings = "") {
  std::string yaml = "handlers:\n";
  for (int i = 0; i < handler_count; ++i) {
    yaml += fmt::format("  h{}: {{topics: ['${{TOPIC}}'], {}}}\n", i, handler_settings);
  }
  Service service(db, yaml);
  KafkaClient kafka(GetSharedBrokers());
  kafka.CreateTopic(service.topic, 1);
  std::vector<Record> records;
  records.reserve(static_cast<size_t>(record_count));
  for (int i = 0; i < record_count; ++i) {
    records.push_back(
        BuildEventRecord(service.topic, "Placed", std::to_string(i),
                         std::string(kLargePayloadBytes, static_cast<char>('a' + i))));
  }
  kafka.ProduceRecords(records);
  return service;
}

TEST_CASE("200 handlers get six 900 KB records each within 256 MiB") {
  constexpr int kHandlerCount = 200;
  Database db;
  Sidecar sidecar(CreateFanOutService(db, kHandlerCount, 6, "ack_timeout: 5m"));
  private_tables::WaitForRowCount(db, RowSet::kQueue, int64_t{kHandlerCount} * 6);
  std::list<Subscriber> streams;
  for (int i = 0; i < kHandlerCount; ++i)
    streams.emplace_back(sidecar.grpc(), fmt::format("h{}", i));
  for (int record_index = 0; record_index < 6; ++record_index) {
    const std::string expected(kLargePayloadBytes, static_cast<char>('a' + record_index));
    for (Subscriber& stream : streams) REQUIRE((stream.ReceiveAndAck(1).at(0).payload == expected));
  }
  private_tables::WaitForRowCount(db, RowSet::kQueue, 0);
  CHECK(sidecar.process().GetPeakResidentBytes() < kContainerLimitBytes);
}

TEST_CASE("streams that are never read use bounded memory, and do not starve another handler") {
  constexpr int kStalledHandlerCount = 60;
  Database db;
  Sidecar sidecar(CreateFanOutService(db, kStalledHandlerCount + 1, 6, "ack_timeout: 3s"));
  private_tables::WaitForRowCount(db, RowSet::kQueue, int64_t{kStalledHandlerCount + 1} * 6);
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);  // Keeps the flow-control window at 64 KB.
  const auto stub = v1::Sidecar::NewStub(
      grpc::CreateCustomChannel(sidecar.grpc(), grpc::InsecureChannelCredentials(), arguments));
  std::list<grpc::ClientContext> contexts;
  std::vector<decltype(stub->Subscribe(nullptr))> stalled_streams;
  for (int i = 1; i <= kStalledHandlerCount; ++i) {
    v1::SubscribeRequest request;
    request.mutable_open()->set_handler(fmt::format("h{}", i));
    REQUIRE(
        stalled_streams.emplace_back(stub->Subscribe(&contexts.emplace_back()))->Write(request));
  }
  WaitUntil("the send buffers are full",
            [&] { return sidecar.GetMetric("sidepost_in_flight") > 30; });
  Subscriber(sidecar.grpc(), "h0").ReceiveAndAck(6);
  sidecar.WaitForLog("cancelling a Subscribe stream");
  CHECK(sidecar.process().GetPeakResidentBytes() < kContainerLimitBytes);
}

TEST_CASE("16 concurrent Publish calls of 14 MB succeed within 256 MiB") {
  constexpr int kCallCount = 16;
  constexpr int kEventsPerCall = 16;
  Database db;
  Sidecar sidecar(Service(db, "publish: {Placed: ${TOPIC}}"));
  v1::PublishRequest request;
  for (int i = 0; i < kEventsPerCall; ++i) AddEvent(request, std::string(kLargePayloadBytes, 'x'));
  std::vector<std::future<std::string>> errors;
  errors.reserve(kCallCount);
  for (int i = 0; i < kCallCount; ++i) {
    errors.push_back(std::async(std::launch::async, [&] {
      v1::PublishResponse response;
      return CallPublish(sidecar, request, response).error_message();
    }));
  }
  for (auto& future : errors) {
    const std::string error = future.get();
    CAPTURE(error);
    CHECK(error.empty());
  }
  CHECK(private_tables::CountRows(db, RowSet::kOutbox) == int64_t{kCallCount} * kEventsPerCall);
  CHECK(sidecar.process().GetPeakResidentBytes() < kContainerLimitBytes);
}

}  // namespace
}  // namespace sidepost::test
