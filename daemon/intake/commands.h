// The commands that Coordinator issues, and the results that its worker reports back. A comment
// names the Coordinator method that takes a command's result. If a command that uses Postgres
// fails, the worker calls OnDatabaseError() instead.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/result.h"
#include "config/topology.h"
#include "inbox/offset_rows.h"
#include "kafka/admin.h"
#include "kafka/consumer.h"
#include "telemetry/component.h"
#include "telemetry/health.h"

namespace sidepost::intake {

struct TopicMetadata {
  std::string id;
  int partition_count = 0;

  bool operator==(const TopicMetadata&) const = default;
};
using TopicMetadataMap = config::NameMap<TopicMetadata>;

// Consecutive poll results of one partition.
struct PolledRange {
  std::string_view topic;
  std::int32_t partition = 0;
  std::int64_t next_offset = 0;
  bool has_records = false;  // False if only the end of the partition was reported.
};

struct PollSummary {
  std::vector<PolledRange> ranges;
  bool has_more = false;  // True if polling stopped at the batch's size limit.
  std::optional<std::vector<kafka::TopicPartitionOffset>> assignment;  // Set after a rebalance.
  std::optional<Error> error;
};

struct DatabaseState {
  std::vector<std::string> handler_topics;
  config::NameMap<Error> settings_errors;  // The topics whose settings this release cannot parse.
  bool has_moved_offset = false;
};

// Both vectors are indexed by partition.
struct KafkaOffsets {
  kafka::Offsets watermarks;
  std::vector<kafka::CommittedOffset> commits;
};

namespace command {

// Kafka.

// Adds the fetched records to the worker's batch, without waiting. OnRecordsPolled().
struct PollRecords {};

// OnTopicsDescribed().
struct DescribeTopics {
  std::vector<std::string> topics;
};

// Creates a consumer that subscribes to `topics`. OnConsumerOpened().
struct OpenConsumer {
  TopicMetadataMap topics;
};

struct CloseConsumer {};
struct CloseAdminClient {};

// Lists a topic's watermarks and the group's commits. OnKafkaOffsetsListed().
struct ListKafkaOffsets {
  std::string topic;
  int partition_count = 0;
  bool uses_high_watermarks = false;
};

// Replaces the fetched partitions; an empty list pauses the consumer. OnFetchFailed(), on failure.
struct FetchFrom {
  std::vector<kafka::TopicPartitionOffset> offsets;
};

struct CommitOffsets {
  std::vector<kafka::TopicPartitionOffset> offsets;
};

// Postgres.

// Applies `updates` and stores the worker's batch, in one transaction. OnBatchStored().
struct StoreBatch {
  inbox::OffsetUpdates updates;
  bool expect_duplicates = false;
};

// Reads the declarations, and compares the stored offsets with `expected`. OnStatePolled().
struct PollState {
  inbox::OffsetUpdates expected;
};

// OnOffsetsLoaded().
struct LoadOffsets {
  std::vector<std::string> topics;
};

struct InsertStartOffsets {
  inbox::StartOffsets start_offsets;
};

// The worker's own state, and telemetry.

struct DiscardBatch {};

struct ReportLag {
  std::vector<kafka::TopicPartitionOffset> stored_offsets;
};

struct ReportHealth {
  telemetry::Dependency dependency;
  telemetry::HealthStatus status;
  std::string cause;
};

struct WriteLog {
  bool is_warning = false;
  std::string message;
};

}  // namespace command

using Command = std::variant<command::PollRecords, command::DescribeTopics, command::OpenConsumer,
                             command::CloseConsumer, command::CloseAdminClient,
                             command::ListKafkaOffsets, command::FetchFrom, command::CommitOffsets,
                             command::StoreBatch, command::PollState, command::LoadOffsets,
                             command::InsertStartOffsets, command::DiscardBatch, command::ReportLag,
                             command::ReportHealth, command::WriteLog>;
using CommandQueue = std::deque<Command>;

}  // namespace sidepost::intake
