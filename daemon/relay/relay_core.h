#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/check.h"
#include "base/result.h"
#include "base/time.h"
#include "config/topology.h"
#include "kafka/delivery_report.h"
#include "relay/checkpoint_scheduler.h"
#include "relay/commands.h"
#include "relay/events.h"
#include "relay/log_scan.h"
#include "relay/pending_entry_tracker.h"
#include "relay/poll_scheduler.h"
#include "relay/topic_queue.h"
#include "relay/unread_ranges.h"

namespace sidepost::relay {

// Makes every decision of one relay session, which has one lease term and one producer. Events and
// time go in, commands come out; it does no I/O and reads no clock.
//
// An iteration is a series of GetNextCommand() calls that ends with Wait or CloseSession. If a
// command fails, destroy the core: the next one starts from the stored cursor.
class RelayCore {
 public:
  RelayCore(const CoreOptions& options, InitialState state, Instant now);
  RelayCore(const RelayCore&) = delete;
  RelayCore& operator=(const RelayCore&) = delete;

  Command GetNextCommand(Instant now);

  // The results of commands.
  void OnLogRead(LogReadResult result, Instant now);
  void OnParkedRead(ParkedReadResult result);
  void OnSettingsRead(SettingsSnapshot settings, Instant now);
  void OnBatchProduced(const ProduceBatch& batch, const ProduceResult& result, Instant now);
  void OnCheckpointCommitted(const CheckpointResult& result, Instant now);
  void OnNotifyLockAcquired(Instant now);

  // Events between iterations.
  void OnMetadata(ClusterMetadata metadata);
  void OnNotification(Instant now);
  // Returns the number of entries that `report` settles as delivered. `jitter` is in [0, 1].
  std::size_t OnDeliveryReport(const kafka::DeliveryReport& report, double jitter);
  // Drains the events that are committed by now; see IsDrained(). Later calls have no effect.
  void RequestStop(Instant now);
  // Makes the next iteration store a checkpoint and end with CloseSession.
  void RequestClose(CloseReason reason);

  // After RequestStop(): whether each of those events is settled, or the outbox is paused.
  [[nodiscard]] bool IsDrained() const;
  [[nodiscard]] std::optional<std::string> GetDegradedCause() const;
  [[nodiscard]] bool has_pending_entries() const { return !tracker_.empty(); }

 private:
  // The steps of an iteration, in order.
  enum class Step : std::uint8_t {
    kFlushWrites,
    kReadParked,
    kReadLog,
    kReadSettings,
    kRouteEntries,
    kProduce,
    kCheckpoint,
    kEndIteration,
    kCloseSession,
    kClosed,
  };
  // What the core keeps about a command until its result arrives.
  struct AwaitedLogRead {};
  struct AwaitedParkedRead {
    TopicQueue* queue;
  };
  struct AwaitedSettings {};
  struct AwaitedCheckpoint {};
  struct Handover {
    std::string topic;
    Instant deadline;
  };

  void RunStep(Instant now);
  void PlanParkedRead();
  void PlanLogRead(Instant now);
  void PlanCheckpoint();
  void PlanEndOfIteration(Instant now);
  void UpdateNotifyLock(bool needs_lock);
  void UpdateHandover(Instant now);
  void RouteEntries();
  TopicQueue& GetOrCreateQueue(std::string_view topic);

  template <typename Awaited>
  Awaited TakeAwaitedResult() {
    SP_CHECK(std::holds_alternative<Awaited>(awaited_result_));
    return std::get<Awaited>(std::exchange(awaited_result_, {}));
  }

  [[nodiscard]] Result<config::TopicSettings> GetTopicSettings(std::string_view topic) const;
  [[nodiscard]] std::vector<ProduceBatch> ListProduceBatches() const;
  [[nodiscard]] bool MustReadSettings(Instant now) const;
  [[nodiscard]] bool CanSend() const { return !is_paused_ && !handover_; }
  [[nodiscard]] bool HasLogBudget() const;
  [[nodiscard]] bool CanReadLog() const;
  [[nodiscard]] bool CanReadParked() const;
  template <typename Predicate>
  [[nodiscard]] bool AnyQueueMatches(Predicate predicate) const;

  const CoreOptions options_;
  Step step_ = Step::kFlushWrites;
  std::deque<Command> commands_;
  std::variant<std::monostate, AwaitedLogRead, AwaitedParkedRead, AwaitedSettings,
               AwaitedCheckpoint>
      awaited_result_;

  PendingEntryTracker tracker_;
  config::NameMap<TopicQueue> queues_;
  std::string last_parked_topic_;  // Parked reads go round-robin over topics.
  ClusterMetadata metadata_;
  SettingsSnapshot settings_;
  Instant settings_read_at_;

  LogScan log_scan_;
  std::span<OutboxEntry> unrouted_entries_;  // Of this iteration's read, until kRouteEntries.
  bool has_more_entries_ = false;            // A limit truncated this iteration's read.
  bool is_paused_ = false;
  PollScheduler poll_scheduler_;
  NotifyLockState notify_lock_ = NotifyLockState::kNotHeld;

  std::vector<PositionRange> stored_cursor_;
  CheckpointScheduler checkpoint_scheduler_;

  bool is_stopping_ = false;
  bool is_caught_up_ = false;  // A read after RequestStop() reached the end of the log.
  Instant handover_allowed_at_;
  std::optional<Handover> handover_;
  std::optional<CloseReason> close_reason_;
};

}  // namespace sidepost::relay
