#include <rapidcheck.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "envelope/reader.h"
#include "envelope/writer.h"

namespace sidepost::envelope {
namespace {

using config::Format;
using namespace std::string_view_literals;
using Headers = std::vector<message::Header>;

constexpr auto kEventId = "354afe16-939a-4ea8-8e17-8bb0840b6886"sv;
constexpr auto kEventTime = "2027-01-31T14:30:00.000250Z"sv;
constexpr auto kEventTrace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"sv;
constexpr message::Origin kRecordOrigin{.topic_id = "topic-id",
                                        .partition = 1,
                                        .offset = 5,
                                        .timestamp = Timestamp(std::chrono::days(20'000))};

config::TopicSettings BuildTopicSettings(Format format) {
  config::TopicSettings settings;
  settings.format = format;
  return settings;
}

Event BuildOrderPlacedEvent() {
  Event event;
  event.id = message::HashId(kEventId);
  event.type = "OrderPlaced";
  event.key = "order-7";
  event.payload = R"({"order": 7})";
  event.occurred_at = ParseTimestamp(kEventTime).value();
  event.fields.correlation_id = "flow-1";
  return event;
}

Headers CopyHeaders(std::span<const message::Header> headers) {
  return {headers.begin(), headers.end()};
}

bool HasHeader(std::span<const message::Header> headers, std::string_view name,
               message::NullableBytes value) {
  return std::ranges::count(headers, message::Header{name, value}) == 1;
}

// A Reader that owns the headers to which a message's views point.
class ReaderFixture {
 public:
  explicit ReaderFixture(Format format) : reader_("orders", BuildTopicSettings(format)) {}

  Message Read(message::NullableBytes value, Headers headers = {},
               const message::Origin& origin = kRecordOrigin) {
    headers_ = std::move(headers);
    return reader_.Read({.key = "k", .value = value, .headers = headers_}, origin);
  }

 private:
  Reader reader_;
  Headers headers_;
};

std::string_view GetDefectReason(const Message& message) {
  return message.defect ? message.defect->reason : "none";
}

TEST_CASE("a native record has the documented key and headers", "[envelope]") {
  Writer writer({}, "orders");
  Event event = BuildOrderPlacedEvent();
  CHECK(CopyHeaders(writer.Write(event).headers) == Headers{{"event-id", kEventId},
                                                            {"event-type", "OrderPlaced"},
                                                            {"event-version", "1"},
                                                            {"occurred-at", kEventTime},
                                                            {"correlation-id", "flow-1"},
                                                            {"partition-key", "order-7"}});
  event.key.reset();
  event.payload.reset();
  const message::Record tombstone = writer.Write(event);
  CHECK(tombstone.key == "354afe16939a4ea88e178bb0840b6886");
  CHECK(!tombstone.value);
}

TEST_CASE("each format writes the id and the type in its standard headers", "[envelope]") {
  const auto [format, id_header, type_header] = GENERATE(table<Format, std::string, std::string>({
      {Format::kCloudEvents, "ce_id", "ce_type"},
      {Format::kDebezium, "id", "eventType"},
      {Format::kCap, "cap-msg-id", "cap-msg-name"},
      {Format::kIronAlpine, "event-id", "event-type"},
  }));
  Writer writer(BuildTopicSettings(format), "orders");
  const message::Record record = writer.Write(BuildOrderPlacedEvent());
  CHECK(HasHeader(record.headers, id_header, kEventId));
  CHECK(HasHeader(record.headers, type_header, "OrderPlaced"));
}

TEST_CASE("every field round-trips through every format", "[envelope]") {
  auto settings = BuildTopicSettings(GENERATE(
      Format::kNative, Format::kCloudEvents, Format::kDebezium, Format::kCap, Format::kIronAlpine));
  if (GENERATE(false, true)) {
    settings.id_header = "my-id";
    settings.type_header = "my-type";
  }
  Event event = BuildOrderPlacedEvent();
  event.version = -2'147'483'647;
  for (const message::TextField& field : message::kTextFields) {
    event.fields.*field.member = field.name;
  }
  Writer writer(settings, "orders");
  Reader reader("orders", settings);
  const message::Record record = writer.Write(event);
  const Message message = reader.Read(record, kRecordOrigin);

  CHECK(HasHeader(record.headers, "my-id", kEventId) == !settings.id_header.empty());
  CHECK(GetDefectReason(message) == "none");
  CHECK(message.id == kEventId);
  CHECK(message.id_hash == event.id);
  CHECK(
      std::tie(message.type, message.version, message.occurred_at, message.key, message.payload) ==
      std::tie(event.type, event.version, event.occurred_at, event.key, event.payload));
  for (const message::TextField& field : message::kTextFields) {
    CHECK(message.fields.*field.member == field.name);
  }
}

TEST_CASE("each text field is read from its native header and truncated at its limit",
          "[envelope]") {
  ReaderFixture fixture(Format::kNative);
  for (const message::TextField& field : message::kTextFields) {
    CAPTURE(field.name);
    const std::string longest(field.max_bytes, 'x');
    CHECK(fixture.Read("", {{field.native_header, longest}}).fields.*field.member == longest);
    const std::string too_long = longest + "x";
    const Message message = fixture.Read("", {{field.native_header, too_long}});
    CHECK((message.fields.*field.member).size() <= field.max_bytes);
    CHECK(HasHeader(message.headers, field.native_header, too_long));
  }
}

TEST_CASE("custom headers are added, but do not override headers derived from columns",
          "[envelope]") {
  Event event = BuildOrderPlacedEvent();
  event.headers_json = R"({"a": "x\u00e9", "b": null, "c": {"d": [1, 2]}, "e": 1.50, "f": "",
                           "ce_id": "forged", "content-type": "application/avro", "g": []})";
  Writer writer(BuildTopicSettings(Format::kCloudEvents), "orders");
  const auto headers = writer.Write(event).headers;
  CHECK(CopyHeaders(headers.last(6)) == Headers{{"a", "xé"},
                                                {"b", std::nullopt},
                                                {"c", R"({"d": [1, 2]})"},
                                                {"e", "1.50"},
                                                {"f", ""},
                                                {"g", "[]"}});
  CHECK(HasHeader(headers, "ce_id", kEventId));
  CHECK(!HasHeader(headers, "ce_id", "forged"));
  CHECK(HasHeader(headers, "content-type", "application/avro"));
  CHECK(!HasHeader(headers, "content-type", "application/json"));
}

TEST_CASE("a derived id is deterministic, and differs for each record origin", "[envelope]") {
  ReaderFixture fixture(Format::kNative);
  const message::Id first = fixture.Read("x").id_hash;
  CHECK(fixture.Read("x", {{"event-id", ""}}).id_hash == first);
  CHECK(message::HashId(fixture.Read("x").id) == first);
  message::Origin other = kRecordOrigin;
  SECTION("topic") { other.topic_id = "recreated"; }
  SECTION("partition") { other.partition = 2; }
  SECTION("offset") { other.offset = 6; }
  SECTION("time, for brokers without topic ids") { other.timestamp += std::chrono::seconds(1); }
  CHECK(fixture.Read("x", {}, other).id_hash != first);
}

TEST_CASE("ids that differ only past the size limit, or in escaped bytes, have distinct hashes",
          "[envelope]") {
  ReaderFixture fixture(Format::kNative);
  const std::string long_a = std::string(5000, 'x') + "a";
  const std::string long_b = std::string(5000, 'x') + "b";
  CHECK(fixture.Read("", {{"event-id", long_a}}).id.size() <= message::kMaxFieldBytes);
  CHECK(fixture.Read("", {{"event-id", long_a}}).id_hash !=
        fixture.Read("", {{"event-id", long_b}}).id_hash);
  CHECK(fixture.Read("", {{"event-id", "a\0\xff"sv}}).id == R"(a\x00\xff)");
  CHECK(fixture.Read("", {{"event-id", "a\0\xff"sv}}).id_hash !=
        fixture.Read("", {{"event-id", R"(a\x00\xff)"}}).id_hash);
}

TEST_CASE("an unparsable time or version is replaced by its default", "[envelope]") {
  ReaderFixture fixture(Format::kCap);
  const Message message = fixture.Read(
      "", {{"cap-msg-id", "1"}, {"cap-senttime", "01/31/2027 14:30:00"}, {"event-version", "v2"}});
  CHECK(message.occurred_at == kRecordOrigin.timestamp);
  CHECK(message.version == 1);
}

TEST_CASE("a CloudEvent's id is unique within its source", "[envelope]") {
  ReaderFixture fixture(Format::kCloudEvents);
  const auto get_scope = [&](std::string_view source) {
    return fixture.Read("", {{"ce_id", "1"}, {"ce_source", source}}).scope;
  };
  CHECK(get_scope("/a") == get_scope("/a"));
  CHECK(get_scope("/a") != get_scope("/b"));
  CHECK(fixture.Read(R"({"specversion": "1.0", "id": "1", "source": "/a"})").scope ==
        get_scope("/a"));
  CHECK(message::ComputeIdScope("orders", "") != message::ComputeIdScope("payments", ""));
}

TEST_CASE("a structured CloudEvent reads as its binary equivalent", "[envelope]") {
  ReaderFixture fixture(Format::kCloudEvents);
  const Message message = fixture.Read(
      R"({"specversion": "1.0", "id": "a\"1", "source": "/s", "type": "T", "data": {"n": 1.0} ,
          "time": "2027-01-31T15:30:00.000250+01:00", "subject": null, "count": 3})",
      {{"content-type", "Application/CloudEvents+JSON; charset=UTF-8"}, {"other", "kept"}});
  CHECK(message.id == "a\"1");
  CHECK(message.type == "T");
  CHECK(message.payload == R"({"n": 1.0})");
  CHECK(FormatTimestamp(message.occurred_at) == kEventTime);
  CHECK(CopyHeaders(message.headers.last(3)) ==
        Headers{{"ce_count", "3"}, {"content-type", "application/json"}, {"other", "kept"}});
}

TEST_CASE("a structured CloudEvent's data is decoded by its media type", "[envelope]") {
  const auto [members, payload] = GENERATE(table<std::string, message::NullableBytes>({
      {R"("data": "a\nb")", R"("a\nb")"},
      {R"("data": "a\nb", "datacontenttype": "text/plain")", "a\nb"},
      {R"("data": "x", "datacontenttype": "application/ld+json;v=1")", R"("x")"},
      {R"("data": [1, [2]], "datacontenttype": "text/plain")", "[1, [2]]"},
      {R"("data": {}, "x": 1)", "{}"},
      {R"("data_base64": "AP8=")", "\0\xff"sv},
      {R"("data_base64": "")", ""},
      {R"("subject": "no data")", std::nullopt},
  }));
  ReaderFixture fixture(Format::kCloudEvents);
  const std::string value = R"({"specversion": "1.0", "id": "1", )" + members + "}";
  const Message message = fixture.Read(value);
  CHECK(GetDefectReason(message) == "none");
  CHECK(message.payload == payload);
}

TEST_CASE("Dapr's envelope is read without any header", "[envelope]") {
  ReaderFixture fixture(Format::kCloudEvents);
  const std::string value =
      R"({"data":{"order":7},"datacontenttype":"application/json","id":"5929aaac","pubsubname":"p",
          "source":"checkout","specversion":"1.0","topic":"orders","type":"com.dapr.event.sent",
          "tracestate":"","traceparent":")" +
      std::string(kEventTrace) + "\"}";
  const Message message = fixture.Read(value);
  CHECK(message.id == "5929aaac");
  CHECK(message.type == "com.dapr.event.sent");
  CHECK(message.fields.traceparent == kEventTrace);
  CHECK(message.payload == R"({"order":7})");
}

TEST_CASE("a payload that contains specversion but is not an envelope is unchanged", "[envelope]") {
  ReaderFixture fixture(Format::kCloudEvents);
  constexpr auto kNested = R"({"inner": {"specversion": "1.0"}})"sv;
  CHECK(fixture.Read(kNested).payload == kNested);
  constexpr auto kForwarded = R"({"specversion": "1.0", "id": "inner"})"sv;
  CHECK(fixture.Read(kForwarded, {{"ce_specversion", "1.0"}, {"ce_id", "outer"}}).id == "outer");
}

TEST_CASE("a malformed envelope is a defect, and its payload is unchanged", "[envelope]") {
  const std::string value =
      GENERATE("", "[]", "{}", R"({"specversion": "1.0")", R"({"specversion": "1.0"} {})",
               R"({"specversion": "1.0", "data_base64": "!!!!"})",
               R"({"specversion": "1.0", "data_base64": 7})", "{\"specversion\": \"\xff\"}");
  ReaderFixture fixture(Format::kCloudEvents);
  const Message message = fixture.Read(value, {{"content-type", "application/cloudevents+json"}});
  CHECK(GetDefectReason(message) == "DESERIALIZATION_ERROR");
  CHECK(message.payload == value);
}

TEST_CASE("an IronAlpine type comes from the header or the payload, without its assembly",
          "[envelope]") {
  ReaderFixture fixture(Format::kIronAlpine);
  constexpr auto kPayload = R"({"id": 1, "eventType": "Orders.Placed, Orders, Version=1.0"})"sv;
  CHECK(fixture.Read(kPayload).type == "Orders.Placed");
  CHECK(GetDefectReason(fixture.Read(kPayload, {{"event-type", "Orders.Placed , Other"}})) ==
        "none");
  CHECK(GetDefectReason(fixture.Read(kPayload, {{"event-type", "Orders.Paid"}})) ==
        "TYPE_MISMATCH");
  CHECK(fixture.Read("not json", {{"event-type", "List`1[[A, Lib]], Core"}}).type ==
        "List`1[[A, Lib]]");
  CHECK(fixture.Read(R"({"nested": {"eventType": "X"}})").type.empty());
}

TEST_CASE("any record in any format reads as text that Postgres accepts", "[envelope]") {
  const auto format = GENERATE(Format::kNative, Format::kCloudEvents, Format::kIronAlpine);
  ReaderFixture fixture(format);
  const auto fragment = rc::gen::oneOf(
      rc::gen::arbitrary<std::string>(),
      rc::gen::element<std::string>("{", "}", "[", ",", ":", R"("\u0000")", R"("id":)", "null",
                                    R"({"specversion":"1.0",)", R"("data":)", R"("eventType":)",
                                    R"("data_base64":)", "event-id", "ce_type", std::string(1, 0)));
  const auto property = [&] {
    const auto fragments = *rc::gen::container<std::vector<std::string>>(fragment);
    std::string value;
    Headers headers;
    for (std::size_t i = 0; i < fragments.size(); ++i) {
      if (i < 8) value += fragments[i];
      headers.push_back({fragments[i], fragments[(i + 1) % fragments.size()]});
    }
    const Message message = fixture.Read(value, headers);
    RC_ASSERT(!message.id.empty());
    std::vector texts{message.id, message.type};
    for (const auto& header : message.headers) texts.push_back(header.name);
    for (const auto text : texts) {
      RC_ASSERT(IsUtf8(text));
      RC_ASSERT_FALSE(text.contains('\0'));
    }
  };
  CHECK(rc::check(property));
}

}  // namespace
}  // namespace sidepost::envelope
