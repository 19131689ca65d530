#include "api/publisher.h"

#include <google/protobuf/util/time_util.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "delivery/grpc_translation.h"
#include "inbox/causation.h"
#include "migration/connection_options.h"
#include "outbox/event_batch.h"

namespace sidepost::api {
namespace {

constexpr int kMaxEventsPerPublish = 1000;
constexpr std::size_t kPublishPoolSize = 4;
constexpr Duration kPublishAcquireTimeout = std::chrono::seconds(10);

// libpq never shrinks its send buffer, so a connection is closed after a larger request.
constexpr std::size_t kMaxRetainedSendBufferBytes = 2 << 20;

postgres::Options BuildPublishConnectionOptions(const config::Topology& topology) {
  postgres::Options options = migration::BuildConnectionOptions(topology, "publish");
  options.pin_plans = true;
  return options;
}

Result<Timestamp> DecodeTimestamp(std::string_view field_name,
                                  const google::protobuf::Timestamp& timestamp) {
  using google::protobuf::util::TimeUtil;
  if (timestamp.seconds() < TimeUtil::kTimestampMinSeconds ||
      timestamp.seconds() > TimeUtil::kTimestampMaxSeconds) {
    return MakeError(ErrorKind::kInvalid, "{} must be between the years 1 and 9999 (seconds={})",
                     field_name, timestamp.seconds());
  }
  if (timestamp.nanos() < 0 || timestamp.nanos() > 999'999'999) {
    return MakeError(ErrorKind::kInvalid, "{}.nanos must be between 0 and 999999999 (nanos={})",
                     field_name, timestamp.nanos());
  }
  return Timestamp(std::chrono::seconds(timestamp.seconds())) + Duration(timestamp.nanos() / 1000);
}

// The result's views point into `proto`.
Result<outbox::NewEvent> DecodeEvent(const v1::Event& proto) {
  static const auto kDescriptors = delivery::ResolveTextFields(*v1::Event::descriptor());
  static const google::protobuf::Reflection& reflection = *v1::Event::GetReflection();
  outbox::NewEvent event{.type = proto.type(),
                         .id = proto.id(),
                         .topic = proto.topic(),
                         .is_tombstone = proto.tombstone()};
  if (proto.has_payload()) event.payload = proto.payload();
  if (proto.has_key()) event.key = proto.key();
  if (proto.has_binary_key()) event.key_bytes = proto.binary_key();
  if (proto.has_version()) event.version = proto.version();
  if (proto.has_occurred_at()) {
    event.occurred_at = SP_TRY(DecodeTimestamp("occurred_at", proto.occurred_at()));
  }
  if (proto.has_deliver_at()) {
    event.deliver_at = SP_TRY(DecodeTimestamp("deliver_at", proto.deliver_at()));
  }
  event.headers.reserve(proto.headers().size());
  for (const auto& [name, value] : proto.headers()) event.headers.emplace_back(name, value);
  for (std::size_t i = 0; i < message::kTextFieldCount; ++i) {
    if (kDescriptors[i] == nullptr) continue;
    // The scratch argument is used only for fields that are not stored as std::string.
    event.fields.*message::kTextFields[i].member =
        reflection.GetStringReference(proto, kDescriptors[i], /*scratch=*/nullptr);
  }
  return event;
}

std::unexpected<Error> MakeEventError(std::size_t event_index, const Error& error) {
  return MakeError(error.kind, "events[{}]: {}", event_index, error.message);
}

}  // namespace

Publisher::Publisher(const config::Topology& topology)
    : connection_options_(BuildPublishConnectionOptions(topology)),
      pool_(connection_options_, kPublishPoolSize, kPublishAcquireTimeout) {}

Status Publisher::Publish(const v1::PublishRequest& request, v1::PublishResponse& response) {
  if (request.events_size() > kMaxEventsPerPublish) {
    return MakeError(ErrorKind::kInvalid,
                     "the request has {} events, which exceeds the limit of {} for one Publish",
                     request.events_size(), kMaxEventsPerPublish);
  }
  std::vector<outbox::NewEvent> events;
  events.reserve(static_cast<std::size_t>(request.events_size()));
  for (const v1::Event& proto : request.events()) {
    auto event = DecodeEvent(proto);
    if (!event) return MakeEventError(events.size(), event.error());
    events.push_back(std::move(*event));
  }
  postgres::Batch batch;
  if (!request.caused_by().empty()) {
    batch.Add(inbox::BuildSetCausationStatement(request.caused_by()));
  }

  const auto connection = pool_.Acquire();
  if (!connection) {
    return MakeError(connection.error().kind, "Publish {}; no events were stored",
                     connection.error().message);
  }
  auto ids = outbox::InsertEvents(**connection, events, std::move(batch));
  std::optional<outbox::InvalidEvent> invalid_event;
  if (!ids && ids.error().kind == ErrorKind::kInvalid) {
    // Postgres does not report which row of a multi-row INSERT failed.
    invalid_event = outbox::FindFirstInvalidEvent(**connection, events);
  }
  if (request.ByteSizeLong() > kMaxRetainedSendBufferBytes) {
    **connection = postgres::Connection(connection_options_);
  }
  if (invalid_event) return MakeEventError(invalid_event->index, invalid_event->error);
  if (!ids) return std::unexpected(ids.error());
  for (std::string& id : *ids) response.add_ids(std::move(id));
  return {};
}

}  // namespace sidepost::api
