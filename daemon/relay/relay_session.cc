#include "relay/relay_session.h"

#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/random.h"
#include "dead_letters/reasons.h"
#include "declarations/registry.h"
#include "kafka/partitioner.h"
#include "message/identity.h"
#include "relay/cursor_store.h"
#include "telemetry/log.h"

namespace sidepost::relay {
namespace {

PartitionFunction SelectPartitionFunction(config::Partitioner partitioner) {
  switch (partitioner) {
    case config::Partitioner::kMurmur2:
      return kafka::ComputeMurmur2Partition;
    case config::Partitioner::kCrc32:
      return kafka::ComputeCrc32Partition;
    case config::Partitioner::kFnv1a:
      return kafka::ComputeFnv1aPartition;
  }
  std::unreachable();
}

ClusterMetadata ToClusterMetadata(const ProducerManager::MetadataSnapshot& snapshot) {
  ClusterMetadata metadata{
      .partition_counts = {}, .requested_at = snapshot.requested_at, .up_since = snapshot.up_since};
  for (const auto& [name, topic] : snapshot.topics) {
    metadata.partition_counts.emplace(
        name, topic ? Result<int>(topic->partition_count) : std::unexpected(topic.error()));
  }
  return metadata;
}

}  // namespace

Result<SettingsSnapshot> ReadSettingsSnapshot(postgres::Connection& database,
                                              const replica::Replica& replica) {
  SettingsSnapshot snapshot;
  snapshot.topics = SP_TRY(declarations::ReadRegisteredTopics(database));
  for (const auto& [topic, settings] : snapshot.topics) {
    if (settings) continue;
    const std::vector<std::string> healthy_peers =
        replica.peers.ListHealthyPeers({.worker = telemetry::WorkerId::kRelay}, Clock::now());
    if (SP_TRY(declarations::IsTopicSupportedByAny(database, topic, healthy_peers))) {
      snapshot.supported_by_peer.insert(topic);
    }
  }
  return snapshot;
}

Result<std::unique_ptr<RelaySession>> RelaySession::Open(const Context& context,
                                                         SharedSnapshot snapshot,
                                                         Instant handover_allowed_at) {
  InitialState state = SP_TRY(LoadStoredState(context.database, context.lease));
  state.settings = SP_TRY(ReadSettingsSnapshot(context.database, context.replica));
  state.metadata = ToClusterMetadata(*snapshot);
  for (const auto& [topic, partition, sent_at] : snapshot->producer->ListInFlightBatches()) {
    state.in_flight_batches.push_back(
        {.topic = std::string(topic), .partition = partition, .sent_at = sent_at});
  }
  state.handover_allowed_at = handover_allowed_at;
  return std::make_unique<RelaySession>(context, std::move(snapshot), std::move(state));
}

RelaySession::RelaySession(const Context& context, SharedSnapshot snapshot, InitialState state)
    : context_(context),
      snapshot_(std::move(snapshot)),
      core_({.outbox = context.replica.topology.outbox,
             .select_partition_function = SelectPartitionFunction},
            std::move(state), Clock::now()) {}

void RelaySession::ApplyDeliveryReports(std::span<const kafka::DeliveryReport> reports) {
  for (const kafka::DeliveryReport& report : reports) {
    const double jitter =
        report.status == kafka::DeliveryStatus::kDelivered ? 0 : GenerateRandomFraction();
    const std::size_t delivered_count = core_.OnDeliveryReport(report, jitter);
    GetOrCreateSender(report.topic).RecordDeliveryReport(report, delivered_count);
  }
}

void RelaySession::ApplySnapshot(const SharedSnapshot& snapshot) {
  if (snapshot->producer != snapshot_->producer) {
    core_.RequestClose(CloseReason::kProducerReplaced);
  } else if (snapshot != snapshot_) {
    snapshot_ = snapshot;
    core_.OnMetadata(ToClusterMetadata(*snapshot));
  }
}

Result<RelaySession::IterationEnd> RelaySession::RunIteration() {
  std::optional<IterationEnd> end;
  const auto execute = [&]<typename Alternative>(const Alternative& next) -> Status {
    if constexpr (std::is_constructible_v<IterationEnd, Alternative>) {
      end = next;
      return {};
    } else {
      return ExecuteCommand(next);
    }
  };
  while (!end) SP_TRY(std::visit(execute, core_.GetNextCommand(Clock::now())));
  return *std::move(end);
}

Status RelaySession::ExecuteCommand(const command::ReadLog& read) {
  LogReadResult result =
      SP_TRY(ReadLogEntries(BuildReadContext(), read, [&] { SendBatches(read.produce_batches); }));
  result.notify_lock = context_.notify_lock.GetState();
  core_.OnLogRead(std::move(result), Clock::now());
  return {};
}

Status RelaySession::ExecuteCommand(const command::ReadParked& read) {
  core_.OnParkedRead(SP_TRY(ReadParkedEntries(BuildReadContext(), read)));
  return {};
}

Status RelaySession::ExecuteCommand(const command::ReadSettings& /*read*/) {
  SettingsSnapshot settings = SP_TRY(ReadSettingsSnapshot(context_.database, context_.replica));
  core_.OnSettingsRead(std::move(settings), Clock::now());
  return {};
}

Status RelaySession::ExecuteCommand(const command::Produce& produce) {
  SendBatches(produce.batches);
  return {};
}

Status RelaySession::ExecuteCommand(const command::Checkpoint& checkpoint) {
  const CheckpointResult result =
      SP_TRY(CommitCheckpoint(context_.database, context_.lease, checkpoint));
  core_.OnCheckpointCommitted(result, Clock::now());

  for (const DeadLetter& dead_letter : checkpoint.writes.dead_letters) {
    const auto id = message::FormatUuid(dead_letter.id);
    telemetry::LogWarning("event {} for topic {} is a dead letter ({}): {}",
                          std::string_view(id.data(), id.size()), dead_letter.topic,
                          dead_letter.reason, dead_letter.error);
    dead_letters::CountDeadLetters(dead_letter.topic, "", dead_letter.reason);
  }
  if (const auto cause = core_.GetDegradedCause()) {
    context_.replica.health.SetDegraded(kOutboxComponent, *cause);
  } else {
    context_.replica.health.SetHealthy(kOutboxComponent);
  }
  return {};
}

Status RelaySession::ExecuteCommand(const command::AcquireNotifyLock& /*acquire*/) {
  if (SP_TRY(context_.notify_lock.Acquire())) core_.OnNotifyLockAcquired(Clock::now());
  return {};
}

Status RelaySession::ExecuteCommand(const command::ReleaseNotifyLock& /*release*/) {
  return context_.notify_lock.Release();
}

Status RelaySession::ExecuteCommand(const command::RequireTopic& requirement) {
  GetOrCreateSender(requirement.topic);  // Registers the topic's metrics.
  context_.producer_manager.RequireTopic(std::string(requirement.topic), requirement.settings);
  return {};
}

Status RelaySession::ExecuteCommand(const command::ReplaceProducer& /*replace*/) {
  context_.producer_manager.ReplaceProducer(*snapshot_->producer);
  return {};
}

Status RelaySession::ExecuteCommand(const command::LogWarning& warning) {
  telemetry::LogWarning("{}", warning.message);
  return {};
}

Status RelaySession::ExecuteCommand(const command::ReportMissingEvent& missing) {
  const auto id = message::FormatUuid(missing.id);
  telemetry::LogWarning("event {} for topic {} was deleted from the outbox before it was sent",
                        std::string_view(id.data(), id.size()), missing.topic);
  GetOrCreateSender(missing.topic).metrics().missing.Add(1);
  return {};
}

Status RelaySession::ExecuteCommand(const command::CountFailedAttempts& failures) {
  GetOrCreateSender(failures.topic).metrics().failed.Add(failures.count);
  return {};
}

void RelaySession::SendBatches(std::span<const ProduceBatch> batches) {
  kafka::Producer& producer = *snapshot_->producer;
  std::vector<kafka::Producer::Partition> multi_record_partitions;
  for (const ProduceBatch& batch : batches) {
    if (batch.max_record_count > 1) multi_record_partitions.push_back(GetPartition(batch));
  }
  producer.PausePartitions(multi_record_partitions);
  for (const ProduceBatch& batch : batches) {
    const ProduceResult result =
        GetOrCreateSender(batch.topic).SendBatch(batch, producer, GetPartition(batch));
    core_.OnBatchProduced(batch, result, Clock::now());
  }
  producer.ResumePartitions();
}

kafka::Producer::Partition RelaySession::GetPartition(const ProduceBatch& batch) const {
  const auto found = snapshot_->topics.find(batch.topic);
  SP_CHECK(found != snapshot_->topics.end() && found->second.has_value());
  return {.topic = found->second->topic, .index = batch.partition};
}

ReadContext RelaySession::BuildReadContext() const {
  return {.database = context_.database,
          .epoch = context_.lease.epoch(),
          .max_message_bytes = context_.replica.topology.outbox.max_message_bytes};
}

TopicSender& RelaySession::GetOrCreateSender(std::string_view topic) {
  if (const auto found = senders_.find(topic); found != senders_.end()) return found->second;
  return senders_.try_emplace(std::string(topic), topic, context_.replica.topology).first->second;
}

}  // namespace sidepost::relay
