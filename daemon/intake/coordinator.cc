#include "intake/coordinator.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <variant>

#include "base/check.h"

namespace sidepost::intake {
namespace {

// Bounds the time in which an idle replica detects a new handler, a seek or a failover.
constexpr Duration kStatePollInterval = std::chrono::seconds(2);
constexpr Duration kOffsetReportInterval = std::chrono::seconds(1);
constexpr Duration kOffsetLoadRetryDelay = std::chrono::milliseconds(500);

}  // namespace

void Coordinator::StartIteration() {
  SP_CHECK(next_step_ == Step::kIdle && commands_.empty());
  SP_CHECK(!offsets_.has_unstored());
  next_step_ = Step::kPollRecords;
  has_more_records_ = false;
}

void Coordinator::SetYielding(bool is_yielding, Instant now) {
  if (subscription_.SetYielding(is_yielding, now)) ResetAssignment({}, now);
}

void Coordinator::StartShutdown() {
  SP_CHECK(next_step_ == Step::kIdle);
  ReportOffsets();
  subscription_.CloseConsumer();
}

std::optional<Command> Coordinator::TakeCommand(Instant now) {
  while (commands_.empty() && next_step_ != Step::kIdle) {
    const Step step = next_step_;
    next_step_ = static_cast<Step>(std::to_underlying(step) + 1);
    RunStep(step, now);
  }
  if (commands_.empty()) return std::nullopt;
  Command next = std::move(commands_.front());
  commands_.pop_front();
  return next;
}

Instant Coordinator::GetNextDeadline(Instant now) const {
  if (has_more_records_) return now;
  return std::min(
      {next_state_poll_, next_offset_load_, next_offset_report_, subscription_.next_refresh()});
}

void Coordinator::RunStep(Step step, Instant now) {
  switch (step) {
    case Step::kPollRecords:
      if (subscription_.has_consumer()) commands_.emplace_back(command::PollRecords{});
      break;
    case Step::kRefreshMetadata:
      subscription_.RefreshIfDue(now);
      break;
    case Step::kStoreBatch:
      if (!offsets_.has_unstored()) break;
      commands_.emplace_back(command::StoreBatch{.updates = offsets_.ListUpdates(true),
                                                 .expect_duplicates = had_duplicates_});
      break;
    case Step::kPollState:
      SP_CHECK(!offsets_.has_unstored());
      if (now < next_state_poll_) break;
      commands_.emplace_back(command::PollState{offsets_.ListUpdates(false)});
      break;
    case Step::kLoadOffsets:
      LoadOffsetsIfDue(now);
      break;
    case Step::kResolveStartOffsets:
      RequestStartOffsets();
      break;
    case Step::kLoadStartOffsets:
      // Another replica may have inserted different start offsets first.
      if (has_inserted_start_offsets_) RequestOffsetRows();
      break;
    case Step::kStartFetching:
      StartFetching(now);
      break;
    case Step::kReportOffsets:
      if (now < next_offset_report_) break;
      ReportOffsets();
      next_offset_report_ = now + kOffsetReportInterval;
      break;
    case Step::kIdle:
      break;
  }
}

void Coordinator::OnRecordsPolled(const PollSummary& summary, Instant now) {
  has_more_records_ = summary.has_more;
  if (!summary.ranges.empty()) subscription_.ClearError();
  if (summary.error) subscription_.RecordError(*summary.error);
  if (summary.assignment) {
    if (!summary.assignment->empty()) subscription_.ClearError();
    ResetAssignment(*summary.assignment, now);
    return;
  }
  for (const PolledRange& range : summary.ranges) {
    if (offsets_.AddRange(range)) continue;
    // The batch holds records that were fetched before their partition was paused.
    DiscardReadAhead(now);
    return;
  }
  if (offsets_.has_unstored()) subscription_.RequireMetadataForRecords(now);
}

void Coordinator::OnTopicsDescribed(const Result<kafka::TopicInfos>& infos, bool is_consumer_broken,
                                    Instant now) {
  if (subscription_.OnTopicsDescribed(infos, is_consumer_broken, now)) ResetAssignment({}, now);
}

void Coordinator::OnConsumerOpened(const Result<std::string>& cluster_id, Instant now) {
  subscription_.OnConsumerOpened(cluster_id, now);
  ResetAssignment({}, now);
}

void Coordinator::OnBatchStored(std::vector<std::string> ctid_hints, bool had_duplicates) {
  offsets_.MarkStored(std::move(ctid_hints));
  had_duplicates_ = had_duplicates;
}

void Coordinator::OnStatePolled(const DatabaseState& state, Instant now) {
  next_state_poll_ = now + kStatePollInterval;
  if (subscription_.SetTopics(state, now)) ResetAssignment({}, now);
  if (!state.has_moved_offset) return;
  commands_.emplace_back(command::WriteLog{
      .message = "a rebalance, seek or failover changed a stored offset; reloading the offsets"});
  DiscardReadAhead(now);
}

void Coordinator::LoadOffsetsIfDue(Instant now) {
  const bool is_due = now >= next_offset_load_;
  if (is_due) {
    next_offset_load_ = Instant::max();
    next_offset_report_ = now;
  }
  if (is_due && subscription_.has_consumer()) {
    RequestOffsetRows();
  } else {
    next_step_ = Step::kReportOffsets;
  }
}

void Coordinator::RequestOffsetRows() {
  command::LoadOffsets load;
  for (const auto& [name, metadata] : subscription_.topics()) load.topics.push_back(name);
  commands_.emplace_back(std::move(load));
  has_inserted_start_offsets_ = false;
}

void Coordinator::OnOffsetsLoaded(std::span<const inbox::OffsetRow> rows) {
  offsets_.Load(subscription_.cluster_id(), subscription_.topics(), rows);
}

void Coordinator::RequestStartOffsets() {
  for (const auto& [name, metadata] : subscription_.topics()) {
    if (!offsets_.HasPartitionWithoutRow(name)) continue;
    // `start_from: latest` skips the records that precede the service's first start. A topic or a
    // partition that was created later has none.
    const bool starts_at_end = start_from_ == config::StartFrom::kLatest &&
                               !offsets_.HasHistory(name) && !subscription_.WasMissing(name);
    // High watermarks are read before the group is joined, which can take seconds. Low watermarks
    // are read after the assignment.
    if (!starts_at_end && !offsets_.HasAssignedPartition(name)) continue;
    commands_.emplace_back(command::ListKafkaOffsets{.topic = name,
                                                     .partition_count = metadata.partition_count,
                                                     .uses_high_watermarks = starts_at_end});
  }
}

void Coordinator::OnKafkaOffsetsListed(const std::string& topic,
                                       const Result<KafkaOffsets>& kafka_offsets) {
  if (!kafka_offsets) {
    subscription_.RecordError(kafka_offsets.error());
    return;
  }
  inbox::StartOffsets start_offsets = offsets_.ResolveStartOffsets(topic, *kafka_offsets);
  if (start_offsets.partitions.empty()) return;
  commands_.emplace_back(command::InsertStartOffsets{std::move(start_offsets)});
  has_inserted_start_offsets_ = true;
}

// An assigned partition whose start offset Kafka did not supply stays paused until the retry.
void Coordinator::StartFetching(Instant now) {
  SP_CHECK(subscription_.has_consumer());
  commands_.emplace_back(command::FetchFrom{offsets_.ListStoredOffsets()});
  if (!offsets_.HasLoadedAssignment()) next_offset_load_ = now + kOffsetLoadRetryDelay;
}

// The consumer's position is unknown, so none of its records may be stored until the retry.
void Coordinator::OnFetchFailed(const Error& error, Instant now) {
  subscription_.RecordError(error);
  offsets_.Clear();
  next_offset_load_ = now + kOffsetLoadRetryDelay;
}

void Coordinator::OnDatabaseError(Instant now) {
  std::erase_if(commands_, [](const Command& queued) {
    return std::holds_alternative<command::InsertStartOffsets>(queued);
  });
  next_step_ = Step::kIdle;
  next_state_poll_ = now;
  DiscardReadAhead(now);
}

void Coordinator::ReportOffsets() {
  if (auto uncommitted = offsets_.TakeUncommittedOffsets(); !uncommitted.empty()) {
    SP_CHECK(subscription_.has_consumer());
    commands_.emplace_back(command::CommitOffsets{std::move(uncommitted)});
  }
  commands_.emplace_back(command::ReportLag{offsets_.ListStoredOffsets()});
}

void Coordinator::ResetAssignment(std::span<const kafka::TopicPartitionOffset> assignment,
                                  Instant now) {
  offsets_.SetAssignment(assignment);
  DiscardReadAhead(now);
}

// Pauses the consumer until the offsets have been loaded again.
void Coordinator::DiscardReadAhead(Instant now) {
  offsets_.Clear();
  next_offset_load_ = now;
  commands_.emplace_back(command::DiscardBatch{});
  if (subscription_.has_consumer()) commands_.emplace_back(command::FetchFrom{});
}

}  // namespace sidepost::intake
