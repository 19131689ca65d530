// Driven by the table in message/fields.h, so a new field is covered without a change here.

#include <fmt/core.h>

#include <catch2/catch_test_macros.hpp>
#include <string>

#include "message/fields.h"
#include "support/kafka_client.h"
#include "support/private_tables.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

std::string BuildFieldValue(const Service& service, const message::TextField& field) {
  // Intake stores a record only if its target_consumer is this service.
  if (field.member == &message::TextFields::target_consumer) return service.name;
  return fmt::format("value of {}", field.name);
}

TEST_CASE("every text field passes from an INSERT through Kafka to the inbox and the delivery",
          "[intake]") {
  Database db;
  const Service service(db, kSelfConsumingTopology);
  KafkaClient kafka;
  kafka.CreateTopic(service.topic, 1);
  const Sidecar sidecar(service);

  std::string columns;
  std::string placeholders;
  Parameters values;
  for (const message::TextField& field : message::kTextFields) {
    values.emplace_back(BuildFieldValue(service, field));
    columns += fmt::format(", {}", field.name);
    placeholders += fmt::format(", ${}", values.size());
  }
  db.Exec(fmt::format("INSERT INTO sidepost.outbox (type, payload{}) VALUES ('Placed', 'x'{})",
                      columns, placeholders),
          values);

  Subscriber subscriber(sidecar.grpc(), "h");
  const Delivery delivery = subscriber.ReceiveDelivery();
  const Record record = kafka.WaitForRecords(service.topic, 1).front();
  for (const message::TextField& field : message::kTextFields) {
    const std::string name(field.name);
    const std::string expected = BuildFieldValue(service, field);
    CAPTURE(name);
    CHECK(record.GetHeader(field.native_header) == expected);
    CHECK(private_tables::GetInboxColumn(db, name) == expected);
    CHECK(delivery.GetHeader(field.native_header) == expected);
    REQUIRE(delivery.string_fields.contains(name) == field.is_in_api);
    if (field.is_in_api) CHECK(delivery.string_fields.at(name) == expected);
  }
}

}  // namespace
}  // namespace sidepost::test
