#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "config/topology.h"
#include "intake/commands.h"
#include "intake/offset_tracker.h"
#include "intake/subscription.h"

namespace sidepost::intake {

// Intake's core: it makes every decision and does no I/O. Events and time go in, commands come out.
// It sees offset ranges, never records.
//
// The worker calls StartIteration(), then executes the commands of TakeCommand() one at a time and
// reports each result before it takes the next. An iteration stores whatever has been fetched,
// without waiting for more. After a failed write, a rebalance or a moved offset, the core discards
// the batch and restarts from the offsets in Postgres.
class Coordinator {
 public:
  explicit Coordinator(config::StartFrom start_from) : start_from_(start_from) {}
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  void StartIteration();

  // Call after StartIteration(). While `is_yielding`, the replica stays out of the consumer group.
  void SetYielding(bool is_yielding, Instant now);

  // Issues the commands that commit the stored offsets and leave the group.
  void StartShutdown();

  // Returns nullopt when the iteration is complete.
  std::optional<Command> TakeCommand(Instant now);

  // When the next iteration is due, unless the consumer wakes the worker first.
  [[nodiscard]] Instant GetNextDeadline(Instant now) const;

  // The results of commands; see commands.h. `now` is the time at which the command completed.
  void OnRecordsPolled(const PollSummary& summary, Instant now);
  void OnTopicsDescribed(const Result<kafka::TopicInfos>& infos, bool is_consumer_broken,
                         Instant now);
  void OnConsumerOpened(const Result<std::string>& cluster_id, Instant now);
  void OnKafkaOffsetsListed(const std::string& topic, const Result<KafkaOffsets>& kafka_offsets);
  void OnFetchFailed(const Error& error, Instant now);
  void OnBatchStored(std::vector<std::string> ctid_hints, bool had_duplicates);
  void OnStatePolled(const DatabaseState& state, Instant now);
  void OnOffsetsLoaded(std::span<const inbox::OffsetRow> rows);

  // The outcome of the failed command is unknown. Ends the iteration, after commands that do not
  // use Postgres. The next iterations still poll, so the consumer stays in its group.
  void OnDatabaseError(Instant now);

 private:
  // The steps of an iteration, in order. Each runs once the previous step's commands are complete.
  enum class Step : std::uint8_t {
    kPollRecords,
    kRefreshMetadata,
    kStoreBatch,
    kPollState,
    kLoadOffsets,
    kResolveStartOffsets,
    kLoadStartOffsets,
    kStartFetching,
    kReportOffsets,
    kIdle,
  };

  void RunStep(Step step, Instant now);
  void LoadOffsetsIfDue(Instant now);
  void RequestOffsetRows();
  void RequestStartOffsets();
  void StartFetching(Instant now);
  void ReportOffsets();
  void ResetAssignment(std::span<const kafka::TopicPartitionOffset> assignment, Instant now);
  void DiscardReadAhead(Instant now);

  const config::StartFrom start_from_;
  CommandQueue commands_;
  Subscription subscription_{commands_};
  OffsetTracker offsets_;

  Step next_step_ = Step::kIdle;
  bool has_more_records_ = false;
  bool has_inserted_start_offsets_ = false;
  bool had_duplicates_ = false;  // Duplicates come in runs, after a producer's retry or a seek.

  Instant next_state_poll_;
  Instant next_offset_load_ = Instant::max();
  Instant next_offset_report_;
};

}  // namespace sidepost::intake
