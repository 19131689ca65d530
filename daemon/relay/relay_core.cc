#include "relay/relay_core.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <variant>

#include "base/check.h"

namespace sidepost::relay {
namespace {

constexpr Duration kSettingsMaxAge = std::chrono::milliseconds(500);
// How long a handover waits for the batches in flight.
constexpr Duration kHandoverDrainTimeout = std::chrono::seconds(1);

bool HasHolds(const TopicQueue& queue) { return queue.parked_scan().hold_count() > 0; }

bool IsUnsupportedWithParkedRows(const TopicQueue& queue) {
  return !queue.is_supported() && queue.parked_scan().MustParkNewEntries();
}

}  // namespace

template <typename Predicate>
bool RelayCore::AnyQueueMatches(Predicate predicate) const {
  return std::ranges::any_of(queues_, predicate, &config::NameMap<TopicQueue>::value_type::second);
}

RelayCore::RelayCore(const CoreOptions& options, InitialState state, Instant now)
    : options_(options),
      metadata_(std::move(state.metadata)),
      settings_(std::move(state.settings)),
      settings_read_at_(now),
      log_scan_(options_, state),
      poll_scheduler_(now),
      stored_cursor_(std::move(state.cursor)),
      handover_allowed_at_(state.handover_allowed_at) {
  for (const std::string& topic : state.parked_topics) {
    GetOrCreateQueue(topic).parked_scan().Restart();
  }
  for (const InFlightBatch& batch : state.in_flight_batches) {
    GetOrCreateQueue(batch.topic).MarkPartitionBusy(batch.partition, batch.sent_at);
  }
  for (auto& [topic, queue] : queues_) {
    queue.ApplySettings(GetTopicSettings(topic));
    queue.ApplyMetadata(metadata_);
  }
}

Command RelayCore::GetNextCommand(Instant now) {
  SP_CHECK(!commands_.empty() || std::holds_alternative<std::monostate>(awaited_result_));
  while (commands_.empty()) RunStep(now);
  Command next = std::move(commands_.front());
  commands_.pop_front();
  return next;
}

void RelayCore::RunStep(Instant now) {
  SP_CHECK(step_ != Step::kClosed);
  tracker_.FreeSettledBatches();
  switch (std::exchange(step_, static_cast<Step>(std::to_underlying(step_) + 1))) {
    case Step::kFlushWrites:
      // Before any send, so that a dead letter is stored before its key's next event is sent.
      if (close_reason_ || tracker_.has_writes()) PlanCheckpoint();
      if (close_reason_) step_ = Step::kCloseSession;
      break;
    case Step::kReadParked:
      if (CanReadParked()) PlanParkedRead();
      break;
    case Step::kReadLog:
      PlanLogRead(now);
      break;
    case Step::kReadSettings:
      if (MustReadSettings(now)) {
        awaited_result_ = AwaitedSettings{};
        commands_.emplace_back(command::ReadSettings{});
      }
      break;
    case Step::kRouteEntries:
      RouteEntries();
      break;
    case Step::kProduce:
      // If another read follows at once, its command carries the batches.
      if (has_more_entries_ && HasLogBudget()) break;
      if (auto batches = ListProduceBatches(); !batches.empty()) {
        commands_.emplace_back(command::Produce{std::move(batches)});
      }
      break;
    case Step::kCheckpoint:
      if (tracker_.has_writes() || now >= checkpoint_scheduler_.GetDueTime()) PlanCheckpoint();
      break;
    case Step::kEndIteration:
      PlanEndOfIteration(now);
      break;
    case Step::kCloseSession:
      SP_CHECK(close_reason_ && !tracker_.has_writes());
      UpdateNotifyLock(false);
      commands_.emplace_back(command::CloseSession{
          .reason = *close_reason_, .unsupported_topic = handover_ ? handover_->topic : ""});
      break;
    case Step::kClosed:
      break;
  }
}

bool RelayCore::CanReadParked() const {
  return CanSend() && tracker_.memory_bytes(EntrySource::kParked) < options_.parked_budget_bytes &&
         AnyQueueMatches(&TopicQueue::CanReadParked);
}

void RelayCore::PlanParkedRead() {
  SP_CHECK(!tracker_.has_writes());  // outbox_parked must be current.
  const auto is_readable = [](const auto& entry) { return entry.second.CanReadParked(); };
  auto next = std::find_if(queues_.upper_bound(last_parked_topic_), queues_.end(), is_readable);
  if (next == queues_.end()) next = std::ranges::find_if(queues_, is_readable);
  last_parked_topic_ = next->first;
  awaited_result_ = AwaitedParkedRead{.queue = &next->second};
  commands_.emplace_back(command::ReadParked{.topic = next->first,
                                             .after = next->second.parked_scan().after(),
                                             .row_limit = options_.max_read_rows,
                                             .byte_limit = options_.max_read_bytes});
}

void RelayCore::OnParkedRead(ParkedReadResult result) {
  TopicQueue& queue = *TakeAwaitedResult<AwaitedParkedRead>().queue;
  is_paused_ = result.is_paused;
  if (is_paused_) return;
  const bool has_more = IsTruncated(result.batch, options_.max_read_rows, options_.max_read_bytes);
  queue.AcceptParkedEntries(tracker_.AddBatch(std::move(result.batch), EntrySource::kParked),
                            !has_more);
  if (HasHolds(queue)) checkpoint_scheduler_.RequestCheckpoint();
}

bool RelayCore::HasLogBudget() const {
  return tracker_.memory_bytes(EntrySource::kLog) < options_.log_budget_bytes;
}

// While the cluster is unreachable, entries stay in Postgres.
bool RelayCore::CanReadLog() const {
  return !handover_ && (is_stopping_ ? !is_caught_up_ : metadata_.up_since.has_value()) &&
         (HasLogBudget() || is_paused_);
}

void RelayCore::PlanLogRead(Instant now) {
  has_more_entries_ = false;
  if (!CanReadLog() || now < poll_scheduler_.poll_at()) {
    if (!metadata_.up_since) UpdateNotifyLock(false);
    return;
  }
  command::ReadLog read = log_scan_.BuildReadCommand();
  if (is_paused_) read.row_limit = 0;  // The read only checks whether the pause has ended.
  read.produce_batches = ListProduceBatches();
  awaited_result_ = AwaitedLogRead{};
  commands_.emplace_back(std::move(read));
}

void RelayCore::OnLogRead(LogReadResult result, Instant now) {
  TakeAwaitedResult<AwaitedLogRead>();
  notify_lock_ = result.notify_lock;
  if (result.is_sequence_reset) {
    close_reason_ = CloseReason::kSequenceReset;
    step_ = Step::kFlushWrites;
    return;
  }
  const bool was_paused = std::exchange(is_paused_, result.is_paused);
  if (is_paused_) {
    poll_scheduler_.OnPausedRead(now);
  } else {
    if (was_paused) result.batch.reset();  // Its row_limit was 0.
    has_more_entries_ = log_scan_.ApplyRead(result.batch, result.snapshot_xmin);
    if (result.batch) {
      unrouted_entries_ = tracker_.AddBatch(*std::move(result.batch), EntrySource::kLog);
    }
    if (log_scan_.unread_ranges().NeedsHorizon()) checkpoint_scheduler_.RequestCheckpoint();
    if (has_more_entries_ || !unrouted_entries_.empty()) {
      poll_scheduler_.OnEntriesFound(has_more_entries_, now);
    } else {
      poll_scheduler_.OnEmptyRead(notify_lock_, now);
    }
  }
  is_caught_up_ = is_stopping_ && !has_more_entries_;
  UpdateNotifyLock(poll_scheduler_.needs_notify_lock());
}

void RelayCore::RouteEntries() {
  TopicQueue* queue = nullptr;
  std::string_view topic;
  for (OutboxEntry& entry : std::exchange(unrouted_entries_, {})) {
    if (queue == nullptr || entry.topic != topic) {
      topic = entry.topic;
      queue = &GetOrCreateQueue(topic);
    }
    queue->AcceptLogEntry(entry);
  }
}

void RelayCore::OnNotification(Instant now) {
  poll_scheduler_.RequestImmediatePoll(now);
  checkpoint_scheduler_.RequestCheckpoint();  // The notification may be for a delayed row.
}

void RelayCore::UpdateNotifyLock(bool needs_lock) {
  if (needs_lock && notify_lock_ == NotifyLockState::kNotHeld) {
    commands_.emplace_back(command::AcquireNotifyLock{});
  } else if (!needs_lock && notify_lock_ == NotifyLockState::kHeld) {
    notify_lock_ = NotifyLockState::kNotHeld;
    commands_.emplace_back(command::ReleaseNotifyLock{});
  }
}

void RelayCore::OnNotifyLockAcquired(Instant now) {
  notify_lock_ = NotifyLockState::kHeld;
  poll_scheduler_.OnNotifyLockAcquired(now);
}

bool RelayCore::MustReadSettings(Instant now) const {
  if (now - settings_read_at_ > kSettingsMaxAge) {
    return !unrouted_entries_.empty() || AnyQueueMatches(IsUnsupportedWithParkedRows);
  }
  // A topic's first entry may have been committed just after its declaration.
  for (std::string_view known_topic; const OutboxEntry& entry : unrouted_entries_) {
    if (entry.topic != known_topic && !queues_.contains(entry.topic)) return true;
    known_topic = entry.topic;
  }
  return false;
}

void RelayCore::OnSettingsRead(SettingsSnapshot settings, Instant now) {
  TakeAwaitedResult<AwaitedSettings>();
  settings_ = std::move(settings);
  settings_read_at_ = now;
  for (auto& [topic, queue] : queues_) {
    if (queue.ApplySettings(GetTopicSettings(topic))) queue.ApplyMetadata(metadata_);
  }
}

Result<config::TopicSettings> RelayCore::GetTopicSettings(std::string_view topic) const {
  const auto found = settings_.topics.find(topic);
  if (found == settings_.topics.end()) return config::TopicSettings();
  return found->second;
}

TopicQueue& RelayCore::GetOrCreateQueue(std::string_view topic) {
  if (const auto found = queues_.find(topic); found != queues_.end()) return found->second;
  const std::string name(topic);
  const TopicQueue::Context context{
      .options = options_, .tracker = tracker_, .commands = commands_};
  TopicQueue& queue = queues_.try_emplace(name, name, context).first->second;
  queue.ApplySettings(GetTopicSettings(topic));
  queue.ApplyMetadata(metadata_);
  return queue;
}

void RelayCore::OnMetadata(ClusterMetadata metadata) {
  SP_CHECK(step_ == Step::kFlushWrites);
  metadata_ = std::move(metadata);
  for (auto& [topic, queue] : queues_) queue.ApplyMetadata(metadata_);
}

std::vector<ProduceBatch> RelayCore::ListProduceBatches() const {
  std::vector<ProduceBatch> batches;
  if (!CanSend()) return batches;
  for (const auto& [topic, queue] : queues_) queue.ListProduceBatches(batches);
  return batches;
}

void RelayCore::OnBatchProduced(const ProduceBatch& batch, const ProduceResult& result,
                                Instant now) {
  const auto found = queues_.find(batch.topic);
  SP_CHECK(found != queues_.end());
  found->second.OnBatchProduced(batch.partition, result, now);
}

std::size_t RelayCore::OnDeliveryReport(const kafka::DeliveryReport& report, double jitter) {
  SP_CHECK(step_ == Step::kFlushWrites);
  const auto found = queues_.find(report.topic);
  SP_CHECK(found != queues_.end());
  checkpoint_scheduler_.RequestCheckpoint();
  return found->second.OnDeliveryReport(report, jitter);
}

std::optional<std::string> RelayCore::GetDegradedCause() const {
  for (const auto& [topic, queue] : queues_) {
    if (auto cause = queue.GetDegradedCause()) return cause;
  }
  return std::nullopt;
}

void RelayCore::PlanCheckpoint() {
  SP_CHECK(unrouted_entries_.empty());
  command::Checkpoint checkpoint;
  checkpoint.writes = tracker_.TakeWrites();
  auto cursor = log_scan_.unread_ranges().ListRanges(tracker_.ListPendingLogRanges());
  if (cursor != stored_cursor_) checkpoint.cursor = stored_cursor_ = std::move(cursor);
  checkpoint.watermark = log_scan_.watermark();
  // If a Postgres crash undid a dead letter, its event could be sent after its key's later events.
  checkpoint.is_durable = !checkpoint.writes.dead_letters.empty();
  checkpoint.must_count_holds = AnyQueueMatches(HasHolds);
  checkpoint.must_list_parked_topics = AnyQueueMatches(&TopicQueue::IsBlockedWithParkedRows);
  awaited_result_ = AwaitedCheckpoint{};
  commands_.emplace_back(std::move(checkpoint));
}

void RelayCore::OnCheckpointCommitted(const CheckpointResult& result, Instant now) {
  TakeAwaitedResult<AwaitedCheckpoint>();
  log_scan_.unread_ranges().SetHorizon(result.transaction_id);
  checkpoint_scheduler_.OnCheckpointCommitted(result, now);
  if (result.has_cancellations && !close_reason_) {
    close_reason_ = CloseReason::kErased;
    step_ = Step::kFlushWrites;
  }
  if (AnyQueueMatches(HasHolds)) checkpoint_scheduler_.RequestCheckpoint();
  if (result.next_delayed_in && *result.next_delayed_in <= Duration(0)) {
    poll_scheduler_.RequestImmediatePoll(now);
  }

  for (auto& [topic, queue] : queues_) {
    // An operator may have rejected all parked rows of a topic that the scan cannot read.
    if (queue.IsBlockedWithParkedRows() && !result.parked_topics.contains(topic)) {
      queue.parked_scan().MarkEndReached();
    }
    // Fewer holds than the scan skipped: a retry is due, or an operator removed a hold.
    const auto found = result.hold_counts.find(topic);
    if ((found == result.hold_counts.end() ? 0 : found->second) <
        queue.parked_scan().hold_count()) {
      queue.parked_scan().Restart();
    }
  }
}

void RelayCore::UpdateHandover(Instant now) {
  if (handover_ || is_stopping_ || now < handover_allowed_at_) return;
  for (const std::string& topic : settings_.supported_by_peer) {
    const auto found = queues_.find(topic);
    if (found != queues_.end() && IsUnsupportedWithParkedRows(found->second)) {
      handover_ = Handover{.topic = topic, .deadline = now + kHandoverDrainTimeout};
      return;
    }
  }
}

void RelayCore::PlanEndOfIteration(Instant now) {
  step_ = Step::kFlushWrites;
  UpdateHandover(now);
  const auto is_idle = [this] { return !AnyQueueMatches(&TopicQueue::HasEntriesInFlight); };
  if (handover_ && (is_idle() || now >= handover_->deadline)) {
    close_reason_ = CloseReason::kHandover;
  } else if (is_paused_ && !tracker_.empty() && is_idle()) {
    close_reason_ = CloseReason::kPaused;
  } else {
    Instant until = CanReadParked() ? now : checkpoint_scheduler_.GetDueTime();
    if (CanReadLog()) until = std::min(until, poll_scheduler_.poll_at());
    if (handover_) until = std::min(until, handover_->deadline);
    commands_.emplace_back(command::Wait{until});
  }
}

void RelayCore::RequestStop(Instant now) {
  if (!std::exchange(is_stopping_, true)) poll_scheduler_.RequestImmediatePoll(now);
}

void RelayCore::RequestClose(CloseReason reason) {
  SP_CHECK(step_ == Step::kFlushWrites);
  close_reason_ = reason;
}

bool RelayCore::IsDrained() const {
  return is_caught_up_ && tracker_.empty() &&
         (is_paused_ || !AnyQueueMatches(&TopicQueue::HasSendableParkedRows));
}

}  // namespace sidepost::relay
