#pragma once

// The output of RelayCore. Each command names the event, if any, that must report its result before
// the next command is requested. Views in a command are valid until that event.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/time.h"
#include "config/topology.h"
#include "message/identity.h"
#include "outbox/parked_writes.h"
#include "relay/outbox_entry.h"
#include "relay/unread_ranges.h"

namespace sidepost::relay {

// The highest entry that was read. If the sequence falls below `position`, or allocates it again,
// the sequence was reset.
struct ReadWatermark {
  LogPosition position = 0;
  std::optional<Timestamp> committed_at{};
};

struct DeadLetter {
  std::string_view topic;
  message::Id id{};
  std::string_view reason;
  std::string error;
  int failed_attempts = 0;
};

// The writes that settle entries. They are committed in one transaction with the cursor.
struct SettlementWrites {
  outbox::ParkedWrites parked;
  std::vector<DeadLetter> dead_letters;

  [[nodiscard]] bool empty() const { return parked.empty() && dead_letters.empty(); }
};

// Send a prefix of `entries`, of at most `max_record_count` records, to an idle partition as one
// batch. Result: OnBatchProduced(), and later OnDeliveryReport() if any record was sent.
struct ProduceBatch {
  std::string_view topic;
  int partition = 0;
  const config::TopicSettings* settings = nullptr;
  std::span<OutboxEntry* const> entries;
  std::size_t max_record_count = 0;
};

enum class CloseReason : std::uint8_t {
  kShutdown,
  kProducerReplaced,
  kPaused,         // Entries in memory are discarded, because `erase` may run during a pause.
  kErased,         // Entries in memory are discarded, because `erase` has cancelled some.
  kSequenceReset,  // The next session repairs the sequence from the stored cursor.
  kHandover,       // Release the lease to a replica that supports a topic's settings.
};

namespace command {

// Read the lowest visible entries of `ranges`, up to `row_limit` rows and one row past
// `byte_limit`. Send `produce_batches` while the query runs. Result: OnLogRead().
struct ReadLog {
  std::vector<PositionRange> ranges;
  std::size_t row_limit = 0;
  std::size_t byte_limit = 0;
  bool is_by_ctid = false;  // Ignores byte_limit, and fails on a row above kMaxCtidRowBytes.
  ReadWatermark watermark;
  std::vector<ProduceBatch> produce_batches;
};

// Read the lowest parked entries of `topic` above position `after`. Result: OnParkedRead().
struct ReadParked {
  std::string_view topic;
  LogPosition after = 0;
  std::size_t row_limit = 0;
  std::size_t byte_limit = 0;
};

// Result: OnSettingsRead().
struct ReadSettings {};

// Grouped by topic.
struct Produce {
  std::vector<ProduceBatch> batches;
};

// In one fenced transaction: apply `writes`, store the cursor, renew the lease and move due delayed
// rows to the log. Result: OnCheckpointCommitted().
struct Checkpoint {
  SettlementWrites writes;
  std::vector<PositionRange> cursor;  // Empty if the stored cursor is current.
  ReadWatermark watermark;
  bool is_durable = false;  // Otherwise the commit does not wait for the WAL flush.
  bool must_count_holds = false;
  bool must_list_parked_topics = false;
};

// Result: OnNotifyLockAcquired(), only on success.
struct AcquireNotifyLock {};
struct ReleaseNotifyLock {};

// Include `topic` in the cluster metadata, and create it if it is missing.
struct RequireTopic {
  std::string_view topic;
  config::TopicSettings settings;
};

struct ReplaceProducer {};

struct LogWarning {
  std::string message;
};

struct CountFailedAttempts {
  std::string_view topic;
  std::size_t count = 0;
};

// A log entry's outbox row no longer exists.
struct ReportMissingEvent {
  std::string_view topic;
  message::Id id{};
};

// Ends an iteration. Start the next one at `until`, or earlier after any event.
struct Wait {
  Instant until;
};

// Everything that was settled is stored. Destroy the core.
struct CloseSession {
  CloseReason reason = CloseReason::kShutdown;
  std::string unsupported_topic;  // For kHandover.
};

}  // namespace command

using Command =
    std::variant<command::ReadLog, command::ReadParked, command::ReadSettings, command::Produce,
                 command::Checkpoint, command::AcquireNotifyLock, command::ReleaseNotifyLock,
                 command::RequireTopic, command::ReplaceProducer, command::LogWarning,
                 command::CountFailedAttempts, command::ReportMissingEvent, command::Wait,
                 command::CloseSession>;

}  // namespace sidepost::relay
