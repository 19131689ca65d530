// A model of intake's worker: it executes the commands of a real Coordinator against the models.
#pragma once

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "intake/coordinator.h"
#include "unit/intake/kafka_model.h"
#include "unit/intake/postgres_model.h"

namespace sidepost::intake::model {

// A deliberate defect, which the checker must detect.
enum class PlantedBug : std::uint8_t { kNone, kDropRecord, kReverseBatch, kSkipFencing };

// The state that all replicas share.
struct Environment {
  explicit Environment(unsigned seed) : random(seed) {}

  int PickIndex(std::int64_t count) {
    return static_cast<int>(random() % static_cast<std::uint64_t>(count));
  }
  bool InjectFailure(int percent) { return PickIndex(100) < percent; }

  std::mt19937 random;
  Instant now = Instant() + std::chrono::hours(1);
  Kafka cluster;
  Postgres database;
  std::vector<std::string> handler_topics;
  int failure_percent = 0;  // Of Postgres commands, and Kafka commands other than DescribeTopics.
  int describe_failure_percent = 0;
  PlantedBug planted_bug = PlantedBug::kNone;
  int fenced_count = 0;
};

class Replica {
 public:
  Replica(int id, Environment& environment) : id_(id), environment_(environment) {}

  // Executes at most one command, so that replicas and faults interleave between any two.
  void RunStep() {
    if (!is_in_iteration_) {
      coordinator_.StartIteration();
      coordinator_.SetYielding(environment_.now < yields_until_, environment_.now);
    }
    const std::optional<Command> next = coordinator_.TakeCommand(environment_.now);
    is_in_iteration_ = next.has_value();
    if (next) std::visit([this](const auto& typed) { this->Execute(typed); }, *next);
  }

  // Until `deadline`, the consumer does not observe rebalances: it is a stale owner.
  void DelayRebalancesUntil(Instant deadline) { ignores_rebalances_until_ = deadline; }

  void YieldUntil(Instant deadline) { yields_until_ = deadline; }

  void SetUnsupportedTopic(const std::string& topic) {
    settings_errors_[topic] = {ErrorKind::kInvalid, "unknown format"};
  }

  [[nodiscard]] const std::set<std::string>& stored_topics() const { return stored_topics_; }
  [[nodiscard]] std::string GetCause(telemetry::Dependency dependency) {
    return causes_[dependency];
  }

 private:
  static constexpr int kMaxRecordsPerRange = 4;

  static std::unexpected<Error> MakeTimeout() {
    return MakeError(ErrorKind::kUnavailable, "timed out");
  }

  bool InjectFailure() { return environment_.InjectFailure(environment_.failure_percent); }

  bool InjectDatabaseError() {
    if (!InjectFailure()) return false;
    coordinator_.OnDatabaseError(environment_.now);
    return true;
  }

  void Execute(const command::PollRecords& /*poll*/) {
    RequireConsumer();
    PollSummary summary;
    for (auto& [key, position] : positions_) FetchRange(key, position, summary);
    const Kafka& cluster = environment_.cluster;
    if (generation_ != cluster.generation() && environment_.now >= ignores_rebalances_until_) {
      generation_ = cluster.generation();
      summary.assignment = cluster.GetAssignment(id_);
    }
    coordinator_.OnRecordsPolled(summary, environment_.now);
    if (summary.assignment) positions_.clear();
  }

  void FetchRange(const PartitionKey& key, std::int64_t& position, PollSummary& summary) {
    const Kafka::Log* log = environment_.cluster.FindFetchableLog(key, environment_.now);
    if (log == nullptr || position == std::ssize(*log)) return;
    if (position > std::ssize(*log)) position = 0;  // auto.offset.reset=earliest
    const std::int64_t end = std::min<std::int64_t>(
        std::ssize(*log), position + 1 + environment_.PickIndex(kMaxRecordsPerRange));
    PolledRange range{.topic = key.first, .partition = key.second};
    for (; position < end; ++position) {
      if (!(*log)[static_cast<std::size_t>(position)]) continue;
      batch_.push_back({environment_.cluster.topics().at(key.first).id, key.second, position});
      range.has_records = true;
      range.next_offset = position + 1;
    }
    // Trailing transaction markers are reported only with the end of the partition.
    const bool is_partition_end = position == std::ssize(*log);
    if (is_partition_end) range.next_offset = position;
    if (is_partition_end || range.has_records) summary.ranges.push_back(range);
  }

  void Execute(const command::DescribeTopics& describe) {
    Result<kafka::TopicInfos> infos = environment_.cluster.DescribeTopics(describe.topics);
    if (environment_.InjectFailure(environment_.describe_failure_percent)) infos = MakeTimeout();
    coordinator_.OnTopicsDescribed(infos, /*is_consumer_broken=*/false, environment_.now);
  }

  void Execute(const command::OpenConsumer& open) {
    if (has_consumer_) FAIL("OpenConsumer with an open consumer");
    if (InjectFailure()) {
      coordinator_.OnConsumerOpened(MakeTimeout(), environment_.now);
      return;
    }
    has_consumer_ = true;
    std::set<std::string> topics;
    for (const auto& [name, metadata] : open.topics) topics.insert(name);
    environment_.cluster.JoinGroup(id_, std::move(topics));
    coordinator_.OnConsumerOpened("cluster", environment_.now);
  }

  void Execute(const command::CloseConsumer& /*close*/) {
    has_consumer_ = false;
    positions_.clear();
    environment_.cluster.LeaveGroup(id_);
  }

  void Execute(const command::ListKafkaOffsets& list) {
    Result<KafkaOffsets> offsets = environment_.cluster.ListOffsets(list);
    if (InjectFailure()) offsets = MakeTimeout();
    coordinator_.OnKafkaOffsetsListed(list.topic, offsets);
  }

  // After a failure the consumer keeps its previous positions.
  void Execute(const command::FetchFrom& fetch) {
    RequireConsumer();
    if (InjectFailure()) {
      coordinator_.OnFetchFailed(MakeTimeout().error(), environment_.now);
      return;
    }
    positions_.clear();
    for (const auto& from : fetch.offsets) positions_[{from.topic, from.partition}] = from.offset;
  }

  void Execute(const command::CommitOffsets& commit) {
    RequireConsumer();
    for (const auto& offset : commit.offsets) environment_.cluster.Commit(offset);
  }

  void Execute(const command::StoreBatch& store) {
    std::vector<RecordId> records = std::exchange(batch_, {});
    if (InjectDatabaseError()) return;
    const PlantedBug bug = environment_.planted_bug;
    if (bug != PlantedBug::kSkipFencing && environment_.database.HasMovedOffset(store.updates)) {
      ++environment_.fenced_count;
      coordinator_.OnDatabaseError(environment_.now);
      return;
    }
    if (bug == PlantedBug::kDropRecord && records.size() > 1) records.pop_back();
    if (bug == PlantedBug::kReverseBatch) std::ranges::reverse(records);
    const int duplicate_count = environment_.database.StoreBatch(store.updates, records);
    for (const auto& update : store.updates.partitions) stored_topics_.insert(update.topic);
    if (InjectDatabaseError()) return;  // The transaction committed, but its response was lost.
    coordinator_.OnBatchStored(std::vector<std::string>(store.updates.partitions.size()),
                               duplicate_count > 0);
  }

  void Execute(const command::PollState& poll) {
    if (InjectDatabaseError()) return;
    coordinator_.OnStatePolled(
        {.handler_topics = environment_.handler_topics,
         .settings_errors = settings_errors_,
         .has_moved_offset = environment_.database.HasMovedOffset(poll.expected)},
        environment_.now);
  }

  void Execute(const command::LoadOffsets& /*load*/) {
    if (!InjectDatabaseError()) coordinator_.OnOffsetsLoaded(environment_.database.ListOffsets());
  }

  void Execute(const command::InsertStartOffsets& insert) {
    if (InjectDatabaseError()) return;
    environment_.database.InsertStartOffsets(insert.start_offsets);
    InjectDatabaseError();
  }

  void Execute(const command::DiscardBatch& /*discard*/) { batch_.clear(); }
  void Execute(const command::ReportHealth& report) { causes_[report.dependency] = report.cause; }

  void Execute(const command::ReportLag& report) const {
    if (!report.stored_offsets.empty()) RequireConsumer();
  }

  static void Execute(const command::CloseAdminClient& /*close*/) {}
  static void Execute(const command::WriteLog& /*log*/) {}

  void RequireConsumer() const {
    if (!has_consumer_) FAIL("a consumer command without an open consumer");
  }

  const int id_;
  Environment& environment_;
  Coordinator coordinator_{config::StartFrom::kEarliest};
  bool is_in_iteration_ = false;
  bool has_consumer_ = false;
  int generation_ = 0;
  Instant yields_until_;
  Instant ignores_rebalances_until_;
  std::map<PartitionKey, std::int64_t> positions_;  // By topic name, as in librdkafka.
  std::vector<RecordId> batch_;
  config::NameMap<Error> settings_errors_;
  std::set<std::string> stored_topics_;
  std::map<telemetry::Dependency, std::string> causes_;
};

}  // namespace sidepost::intake::model
