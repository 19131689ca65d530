#pragma once

// The input of RelayCore.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "config/topology.h"
#include "relay/commands.h"
#include "relay/outbox_entry.h"
#include "relay/unread_ranges.h"

namespace sidepost::relay {

// Up to this row size, the row limit alone bounds the memory of a read.
inline constexpr std::size_t kMaxCtidRowBytes = 2 << 10;

using TopicSet = std::set<std::string, std::less<>>;
using PartitionFunction = int (*)(std::string_view key, int partition_count);

struct CoreOptions {
  config::OutboxSettings outbox;
  PartitionFunction (*select_partition_function)(config::Partitioner) = nullptr;

  std::size_t max_read_rows = 3000;
  std::size_t max_read_bytes = 2 << 20;

  // A read starts only while the pending entries from its source use less memory than this.
  std::size_t log_budget_bytes = 10 << 20;
  std::size_t parked_budget_bytes = 4 << 20;
};

struct ClusterMetadata {
  // An error is specific to its topic. A topic whose state is unknown is absent.
  config::NameMap<Result<int>> partition_counts;
  Instant requested_at{};
  std::optional<Instant> up_since;  // Unset while the cluster is unreachable.
};

struct SettingsSnapshot {
  // An error means that this release does not support the topic's settings. An absent topic has the
  // default settings.
  config::NameMap<Result<config::TopicSettings>> topics;
  TopicSet supported_by_peer;  // The unsupported topics that another live replica supports.
};

struct InFlightBatch {
  std::string topic;
  int partition = 0;
  Instant sent_at;
};

// What a session starts from.
struct InitialState {
  std::vector<PositionRange> cursor;  // Ascending; the last range is unbounded.
  ReadWatermark watermark;
  TopicSet parked_topics;
  SettingsSnapshot settings;
  ClusterMetadata metadata;
  std::vector<InFlightBatch> in_flight_batches;  // Sent by earlier sessions on the same producer.
  Instant handover_allowed_at{};
};

enum class NotifyLockState : std::uint8_t { kNotHeld, kHeld, kUnsupported };

// All flags are from a snapshot taken after the read.
struct LogReadResult {
  std::optional<EntryBatch> batch;  // Unset if a read by ctid did not find every row.
  TransactionId snapshot_xmin = 0;
  bool is_paused = false;
  bool is_sequence_reset = false;
  NotifyLockState notify_lock = NotifyLockState::kNotHeld;
};

struct ParkedReadResult {
  EntryBatch batch;
  bool is_paused = false;
};

struct ProduceResult {
  std::size_t record_count = 0;
  // Ascending indexes, in ProduceBatch::entries, of the entries that were skipped because their
  // records exceed outbox.max_message_bytes.
  std::vector<std::size_t> oversized_indexes;
};

struct CheckpointResult {
  TransactionId transaction_id = 0;
  // The time until the earliest delayed row was due. If it is <= 0, rows were moved to the log.
  std::optional<Duration> next_delayed_in;
  Instant renew_lease_at;
  bool has_cancellations = false;            // `erase` has cancelled entries that may be in memory.
  config::NameMap<std::size_t> hold_counts;  // With must_count_holds: the retries not yet due.
  TopicSet parked_topics;                    // With must_list_parked_topics.
};

}  // namespace sidepost::relay
