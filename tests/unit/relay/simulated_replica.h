#pragma once

// Runs a real RelayCore against the models, as RelaySession and the relay worker do against
// servers.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "relay/relay_core.h"
#include "unit/relay/kafka_model.h"
#include "unit/relay/postgres_model.h"

namespace sidepost::relay::simulation {

enum class Violation : std::uint8_t {
  kLostEvent,
  kReorderedEvent,
  kUncommittedEventSent,
  kDelayedEventSentEarly,
  kUnjustifiedDeadLetter,
  kSecondBatchInFlight,
  kSentWhilePaused,
  kStoppedBeforeDrain,
  kMemoryLimitExceeded,
  kBacklogNotDrained,
};

// Lets a test corrupt the core's commands and inputs.
struct Tampering {
  std::function<void(std::vector<EventIndex>&)> edit_produced_records{};
  std::function<void(kafka::DeliveryReport&)> edit_delivery_report{};
  std::function<void(EntryBatch&)> edit_log_read{};
};

// The state that the replicas share.
struct Environment {
  // A number in [0, choice_count). Unlike the standard distributions, it is portable.
  std::size_t PickIndex(std::size_t choice_count) { return random() % choice_count; }
  bool PickOneIn(std::size_t choice_count) { return PickIndex(choice_count) == 0; }

  std::mt19937 random;
  CoreOptions options;
  PostgresModel postgres;
  KafkaModel kafka;
  Tampering tampering{};
  std::function<void()> run_writers{};  // Called between the relay's statements.

  Instant now = Instant() + std::chrono::hours(1);
  int lease_term = 0;
  bool is_lease_vacant = true;
  bool has_faults = true;
  ProducerId last_producer = 0;
  std::set<Violation> violations{};
  std::set<std::string_view> coverage{};  // Names of the situations that occurred.
};

class SimulatedReplica {
 public:
  explicit SimulatedReplica(Environment& environment) : environment_(environment) {
    ReplaceProducer();
  }

  // The previous holder keeps running until its next checkpoint is fenced.
  void AcquireLease() {
    core_.reset();
    term_ = ++environment_.lease_term;
    environment_.is_lease_vacant = false;
    wake_at_ = {};
  }

  void DropLease() {
    core_.reset();
    if (holds_lease()) environment_.is_lease_vacant = true;
    term_.reset();
    events_to_drain_.reset();
    has_notify_lock_ = false;
  }

  void KillProcess() {
    DropLease();
    ReplaceProducer();
  }

  void ReplaceProducer() {
    producer_ = ++environment_.last_producer;
    reports_.clear();
    metadata_ = {};
    refresh_metadata_at_ = wake_at_ = {};
    if (core_) core_->RequestClose(CloseReason::kProducerReplaced);
    is_closing_ = core_.has_value();
  }

  void RequestStop() {
    if (!holds_lease() || events_to_drain_) return;
    events_to_drain_ = environment_.postgres.tables().log;
    std::erase_if(*events_to_drain_, [this](const auto& row) {
      return environment_.postgres.events()[row.second].deliver_at.has_value();
    });
    wake_at_ = {};
  }

  void ReceiveReport(ProducerId producer, const kafka::DeliveryReport& report) {
    if (producer != producer_) return;
    reports_.push_back(report);
    wake_at_ = {};
  }

  void NotifyCommit() { is_notified_ = is_notified_ || has_notify_lock_; }

  void SetUnsupportedTopic(std::optional<std::string> topic) {
    unsupported_topic_ = std::move(topic);
  }

  // Runs an iteration if the core asked for one by now, or an event woke the worker.
  void RunIfDue() {
    const Instant now = environment_.now;
    if (now < wake_at_ && now < refresh_metadata_at_ && !is_notified_) return;
    for (kafka::DeliveryReport& report : std::exchange(reports_, {})) {
      if (const auto& edit = environment_.tampering.edit_delivery_report) edit(report);
      if (core_) core_->OnDeliveryReport(report, 0.5);
    }
    if (now >= refresh_metadata_at_) RefreshMetadata();
    if (std::exchange(is_notified_, false) && core_) core_->OnNotification(now);
    wake_at_ = Instant::max();
    if (!term_) return;
    if (!core_) OpenSession();
    if (events_to_drain_) core_->RequestStop(now);
    RunIteration();
    if (events_to_drain_ && core_ && core_->IsDrained()) {
      core_->RequestClose(CloseReason::kShutdown);
      RunIteration();
    }
  }

  [[nodiscard]] bool holds_lease() const { return term_ == environment_.lease_term; }

 private:
  void RefreshMetadata() {
    refresh_metadata_at_ = environment_.now + std::chrono::seconds(2);
    if (environment_.kafka.is_reachable()) {
      metadata_ = environment_.kafka.DescribeTopics(required_topics_, environment_.now);
    } else {
      metadata_.up_since.reset();
    }
    if (core_ && !is_closing_) core_->OnMetadata(metadata_);
  }

  [[nodiscard]] SettingsSnapshot ReadSettings() const {
    SettingsSnapshot settings;
    if (unsupported_topic_) {
      settings.topics.emplace(*unsupported_topic_,
                              MakeError(ErrorKind::kInvalid, "unknown format"));
      if (environment_.PickOneIn(4)) settings.supported_by_peer.insert(*unsupported_topic_);
    }
    return settings;
  }

  void OpenSession() {
    InitialState state;
    state.cursor = environment_.postgres.tables().cursor;
    state.parked_topics = environment_.postgres.ListParkedTopics();
    state.settings = ReadSettings();
    state.metadata = metadata_;
    for (const KafkaModel::Batch& batch : environment_.kafka.in_flight()) {
      if (batch.producer != producer_) continue;
      state.in_flight_batches.push_back({.topic = std::string(batch.topic),
                                         .partition = batch.partition,
                                         .sent_at = batch.sent_at});
    }
    core_.emplace(environment_.options, std::move(state), environment_.now);
    is_closing_ = has_read_pause_ = false;
  }

  void RunIteration() {
    bool has_ended = false;
    while (core_ && !has_ended) {
      const Command next = core_->GetNextCommand(environment_.now);
      has_ended = std::holds_alternative<command::Wait>(next);
      std::visit([this](const auto& alternative) { ExecuteCommand(alternative); }, next);
    }
    if (std::exchange(must_replace_producer_, false)) ReplaceProducer();
  }

  void ExecuteCommand(const command::ReadLog& read) {
    SendBatches(read.produce_batches);
    LogReadResult result{.batch = environment_.postgres.ReadLog(read)};
    if (!result.batch) environment_.coverage.insert("failed read by ctid");
    if (const auto& edit = environment_.tampering.edit_log_read; edit && result.batch) {
      edit(*result.batch);
    }
    environment_.run_writers();
    result.snapshot_xmin = environment_.postgres.GetSnapshotXmin();
    result.is_paused = has_read_pause_ = environment_.postgres.is_paused();
    result.notify_lock = has_notify_lock_ ? NotifyLockState::kHeld : NotifyLockState::kNotHeld;
    core_->OnLogRead(std::move(result), environment_.now);
  }

  void ExecuteCommand(const command::ReadParked& read) {
    environment_.coverage.insert("parked read");
    has_read_pause_ = environment_.postgres.is_paused();
    core_->OnParkedRead({.batch = environment_.postgres.ReadParked(read, environment_.now),
                         .is_paused = has_read_pause_});
  }

  void ExecuteCommand(const command::ReadSettings& /*read*/) {
    core_->OnSettingsRead(ReadSettings(), environment_.now);
  }

  void ExecuteCommand(const command::Produce& produce) { SendBatches(produce.batches); }

  void ExecuteCommand(const command::Checkpoint& checkpoint) {
    if (!holds_lease()) environment_.coverage.insert("fenced checkpoint");
    const bool is_connection_lost = environment_.has_faults && environment_.PickOneIn(80);
    if (!holds_lease() || (is_connection_lost && environment_.PickOneIn(2))) return DropLease();
    if (checkpoint.cursor.size() > 1) environment_.coverage.insert("cursor with holes");
    if (!checkpoint.writes.parked.holds.empty()) environment_.coverage.insert("retry hold");
    for (const DeadLetter& dead_letter : checkpoint.writes.dead_letters) {
      environment_.coverage.insert(dead_letter.reason);
    }
    CheckpointResult result = environment_.postgres.CommitCheckpoint(checkpoint, environment_.now);
    if (is_connection_lost) return DropLease();
    result.renew_lease_at = environment_.now + std::chrono::milliseconds(1500);
    core_->OnCheckpointCommitted(result, environment_.now);
  }

  void ExecuteCommand(const command::AcquireNotifyLock& /*acquire*/) {
    has_notify_lock_ = environment_.postgres.open_transaction_count() == 0;
    if (has_notify_lock_) core_->OnNotifyLockAcquired(environment_.now);
  }

  void ExecuteCommand(const command::ReleaseNotifyLock& /*release*/) { has_notify_lock_ = false; }

  void ExecuteCommand(const command::RequireTopic& requirement) {
    if (required_topics_.emplace(requirement.topic).second) refresh_metadata_at_ = {};
  }

  void ExecuteCommand(const command::ReplaceProducer& /*replace*/) {
    must_replace_producer_ = !is_closing_;
  }

  void ExecuteCommand(const command::LogWarning& warning) {
    if (warning.message.contains("does not acknowledge")) environment_.coverage.insert("stall");
  }

  void ExecuteCommand(const command::CountFailedAttempts& /*failures*/) {}
  void ExecuteCommand(const command::ReportMissingEvent& /*missing*/) {}

  void ExecuteCommand(const command::Wait& wait) { wake_at_ = wait.until; }

  void ExecuteCommand(const command::CloseSession& close) {
    core_.reset();
    wake_at_ = {};
    if (close.reason == CloseReason::kPaused) environment_.coverage.insert("close for a pause");
    if (close.reason == CloseReason::kHandover) {
      environment_.coverage.insert("handover");
      DropLease();
    } else if (close.reason == CloseReason::kShutdown) {
      if (!has_read_pause_) CheckDrainedAtShutdown();
      KillProcess();
    }
  }

  // The stored cursor must have passed each event that was committed before RequestStop().
  void CheckDrainedAtShutdown() {
    environment_.coverage.insert("drained shutdown");
    for (const auto& [begin, end] : environment_.postgres.tables().cursor) {
      if (events_to_drain_->lower_bound(begin) != events_to_drain_->lower_bound(end)) {
        environment_.violations.insert(Violation::kStoppedBeforeDrain);
      }
    }
  }

  void SendBatches(const std::vector<ProduceBatch>& batches) {
    for (const ProduceBatch& batch : batches) {
      if (has_read_pause_) environment_.violations.insert(Violation::kSentWhilePaused);
      // The producer's byte limit can end a batch before max_record_count.
      const std::size_t capacity = std::min(batch.max_record_count, 1 + environment_.PickIndex(16));
      ProduceResult result;
      std::vector<EventIndex> records;
      for (std::size_t i = 0; i < batch.entries.size() && records.size() < capacity; ++i) {
        if (batch.entries[i]->bytes > environment_.options.outbox.max_message_bytes) {
          result.oversized_indexes.push_back(i);
          continue;
        }
        records.push_back(ToEventIndex(batch.entries[i]->event.id));
        if (environment_.postgres.events()[records.back()].deliver_at > environment_.now) {
          environment_.violations.insert(Violation::kDelayedEventSentEarly);
        }
      }
      result.record_count = records.size();
      if (const auto& edit = environment_.tampering.edit_produced_records) edit(records);
      if (!records.empty() && !environment_.kafka.SendBatch({.producer = producer_,
                                                             .topic = batch.topic,
                                                             .partition = batch.partition,
                                                             .records = records,
                                                             .sent_at = environment_.now})) {
        environment_.violations.insert(Violation::kSecondBatchInFlight);
      }
      core_->OnBatchProduced(batch, result, environment_.now);
    }
  }

  Environment& environment_;
  std::optional<RelayCore> core_;
  std::optional<int> term_;
  Instant wake_at_;
  bool is_closing_ = false;
  bool has_read_pause_ = false;
  bool has_notify_lock_ = false;
  bool is_notified_ = false;
  std::optional<std::map<LogPosition, EventIndex>> events_to_drain_;  // Set while stopping.
  std::optional<std::string> unsupported_topic_;

  ProducerId producer_ = 0;
  bool must_replace_producer_ = false;
  std::vector<kafka::DeliveryReport> reports_;
  TopicSet required_topics_;
  ClusterMetadata metadata_;
  Instant refresh_metadata_at_;
};

}  // namespace sidepost::relay::simulation
