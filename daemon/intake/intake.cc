#include "intake/intake.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/check.h"
#include "config/kafka_client.h"
#include "declarations/registry.h"
#include "inbox/offsets.h"
#include "intake/batch_builder.h"
#include "intake/coordinator.h"
#include "intake/intake.sql.h"
#include "intake/metrics.h"
#include "telemetry/log.h"

namespace sidepost::intake {
namespace {

constexpr Duration kAdminTimeout = std::chrono::seconds(2);

// Executes the Coordinator's commands and reports their results. It makes no decisions.
class IntakeWorker : public replica::Worker {
 public:
  IntakeWorker(const replica::Replica& replica, std::function<void()> on_queued)
      // Group membership does not expire when Postgres is unreachable, as a lease does.
      : Worker(replica, telemetry::WorkerId::kIntake, {.yields_to_unknown_peers = true}),
        on_queued_(std::move(on_queued)),
        coordinator_(replica.topology.kafka.start_from),
        batch_builder_(replica.topology.service),
        metrics_(replica.topology) {}

 private:
  Result<Duration> RunIteration() override {
    if (is_stopping()) return Duration(0);
    coordinator_.StartIteration();
    coordinator_.SetYielding(ShouldYield(kafka_failure_), Clock::now());
    SP_TRY(ExecuteCommands());
    const Instant now = Clock::now();
    return GetInterval(now, coordinator_.GetNextDeadline(now));
  }

  // The commands after an error and those of a shutdown do not use Postgres, so they cannot fail.
  void ResetAfterError(const Error& /*error*/) override {
    coordinator_.OnDatabaseError(Clock::now());
    SP_CHECK(ExecuteCommands().has_value());
  }

  void Shutdown() override {
    coordinator_.StartShutdown();
    SP_CHECK(ExecuteCommands().has_value());
  }

  // Returns the first Postgres error. Kafka errors go to the coordinator as results.
  Status ExecuteCommands() {
    while (const std::optional<Command> next = coordinator_.TakeCommand(Clock::now())) {
      SP_TRY(std::visit([this](const auto& typed) { return this->Execute(typed); }, *next));
    }
    return {};
  }

  Status Execute(const command::PollRecords& /*poll*/) {
    const PollSummary summary = batch_builder_.PollRecords(GetConsumer());
    coordinator_.OnRecordsPolled(summary, Clock::now());
    return {};
  }

  Status Execute(const command::DescribeTopics& describe) {
    const Result<kafka::TopicInfos> infos = QueryTopicInfos(describe.topics);
    coordinator_.OnTopicsDescribed(infos, consumer_ && consumer_->is_broken(), Clock::now());
    return {};
  }

  Status Execute(const command::OpenConsumer& open) {
    const Result<std::string> cluster_id = JoinGroup(open.topics);
    coordinator_.OnConsumerOpened(cluster_id, Clock::now());
    return {};
  }

  Status Execute(const command::CloseConsumer& /*close*/) {
    consumer_.reset();
    return {};
  }

  Status Execute(const command::CloseAdminClient& /*close*/) {
    admin_.reset();
    return {};
  }

  Status Execute(const command::ListKafkaOffsets& list) {
    coordinator_.OnKafkaOffsetsListed(list.topic, QueryKafkaOffsets(list));
    return {};
  }

  Status Execute(const command::FetchFrom& fetch) {
    const Status status = GetConsumer().FetchFrom(fetch.offsets);
    if (!status) coordinator_.OnFetchFailed(status.error(), Clock::now());
    return {};
  }

  Status Execute(const command::CommitOffsets& commit) {
    GetConsumer().Commit(commit.offsets);
    return {};
  }

  Status Execute(const command::StoreBatch& store) {
    PolledBatch batch = batch_builder_.TakeBatch();
    postgres::Batch statements;
    const auto advance = statements.Add(inbox::BuildAdvanceOffsetsStatement(store.updates));
    std::optional<postgres::StatementId> insert;
    if (!batch.messages.empty()) {
      insert = statements.Add(batch.messages.TakeStatement(replica().id, store.expect_duplicates));
    }
    const Instant start = Clock::now();
    const auto results = database().RunBatch(statements);
    if (!results) {
      for (telemetry::Span& span : batch.spans) span.EndWithError(results.error().message);
      return std::unexpected(results.error());
    }
    if (insert) {
      if (!(*results)[*insert].empty()) on_queued_();
      batch.messages.ApplyResult((*results)[*insert]);
      metrics_.CountStoredBatch(batch.messages.groups(), GetInterval(start, Clock::now()));
    }
    metrics_.CountPassedOver(batch.passed_over_counts);
    const bool had_duplicates = std::ranges::any_of(batch.messages.groups(), [](const auto& group) {
      return group.stored_count < group.message_count;
    });
    coordinator_.OnBatchStored(inbox::DecodeCtidHints((*results)[advance]), had_duplicates);
    return {};
  }

  Status Execute(const command::PollState& poll) {
    postgres::Batch statements;
    const auto read_declarations = statements.Add(sql::kReadDeclarations);
    const auto detect_moved = statements.Add(inbox::BuildMovedOffsetQuery(poll.expected));
    const postgres::BatchResults results = SP_TRY(database().RunBatch(statements));
    const postgres::Row declared = results[read_declarations].front();
    if (declared.GetText("settings_text") != settings_text_) {
      SP_TRY(ReloadTopicSettings());
      settings_text_ = declared.GetText("settings_text");
    }
    coordinator_.OnStatePolled(
        {.handler_topics = declared.GetVector<std::string>("handler_topics"),
         .settings_errors = settings_errors_,
         .has_moved_offset = results[detect_moved].front().GetBool("has_moved_offset")},
        Clock::now());
    return {};
  }

  Status Execute(const command::LoadOffsets& load) {
    coordinator_.OnOffsetsLoaded(SP_TRY(inbox::LoadOffsets(database(), load.topics)));
    return {};
  }

  Status Execute(const command::InsertStartOffsets& insert) {
    return inbox::InsertStartOffsets(database(), insert.start_offsets);
  }

  Status Execute(const command::DiscardBatch& /*discard*/) {
    batch_builder_.TakeBatch();
    return {};
  }

  Status Execute(const command::ReportLag& report) {
    config::NameMap<std::int64_t> lag_by_topic;
    for (const kafka::TopicPartitionOffset& stored : report.stored_offsets) {
      const auto end_offset = GetConsumer().GetEndOffset(stored.topic, stored.partition);
      lag_by_topic[stored.topic] +=
          std::max<std::int64_t>(end_offset.value_or(0) - stored.offset, 0);
    }
    metrics_.SetLag(lag_by_topic);
    return {};
  }

  Status Execute(const command::ReportHealth& report) {
    const telemetry::ComponentId component{telemetry::WorkerId::kIntake, report.dependency};
    replica().health.SetStatus(component, report.status, report.cause);
    if (report.dependency == telemetry::Dependency::kKafka) {
      kafka_failure_.reset();
      if (report.status == telemetry::HealthStatus::kUnhealthy) {
        kafka_failure_ = {.dependency = report.dependency};
      }
    }
    return {};
  }

  static Status Execute(const command::WriteLog& log) {
    log.is_warning ? telemetry::LogWarning("intake: {}", log.message)
                   : telemetry::LogInfo("intake: {}", log.message);
    return {};
  }

  kafka::Consumer& GetConsumer() {
    SP_CHECK(consumer_ != nullptr);
    return *consumer_;
  }

  // Opens the admin client on first use.
  Result<const kafka::Admin*> GetAdmin() {
    if (admin_) return &*admin_;
    return &admin_.emplace(SP_TRY(
        kafka::Admin::Open(config::BuildKafkaClientSettings(replica().topology), kAdminTimeout)));
  }

  // Returns the cluster id.
  Result<std::string> JoinGroup(const TopicMetadataMap& topics) {
    std::vector<std::string> names;
    for (const auto& [name, metadata] : topics) names.push_back(name);
    const std::string& group = replica().topology.kafka.group;
    const kafka::Admin* admin = SP_TRY(GetAdmin());
    std::string cluster_id = SP_TRY(admin->GetClusterId());
    consumer_ = SP_TRY(kafka::Consumer::Join(config::BuildKafkaClientSettings(replica().topology),
                                             group, names, wakeup()));
    batch_builder_.SetTopics(topics);
    telemetry::LogInfo("intake: consuming {} in group {}",
                       fmt::format("{}", fmt::join(names, ", ")), group);
    return cluster_id;
  }

  Result<kafka::TopicInfos> QueryTopicInfos(const std::vector<std::string>& topics) {
    const kafka::Admin* admin = SP_TRY(GetAdmin());
    return admin->DescribeTopics(topics);
  }

  Result<KafkaOffsets> QueryKafkaOffsets(const command::ListKafkaOffsets& list) {
    const kafka::Admin* admin = SP_TRY(GetAdmin());
    KafkaOffsets offsets;
    offsets.watermarks = SP_TRY(list.uses_high_watermarks
                                    ? admin->ListLatestOffsets(list.topic, list.partition_count)
                                    : admin->ListEarliestOffsets(list.topic, list.partition_count));
    offsets.commits = SP_TRY(admin->ListCommittedOffsets(replica().topology.kafka.group, list.topic,
                                                         list.partition_count));
    return offsets;
  }

  Status ReloadTopicSettings() {
    const declarations::RegisteredTopics results =
        SP_TRY(declarations::ReadRegisteredTopics(database()));
    config::NameMap<config::TopicSettings> settings;
    settings_errors_.clear();
    for (const auto& [topic, result] : results) {
      if (result) {
        settings.emplace(topic, *result);
      } else {
        settings_errors_.emplace(topic, result.error());
      }
    }
    batch_builder_.SetSettings(std::move(settings));
    return {};
  }

  const std::function<void()> on_queued_;
  Coordinator coordinator_;
  BatchBuilder batch_builder_;
  Metrics metrics_;
  std::optional<replica::Failure> kafka_failure_;
  std::optional<kafka::Admin> admin_;
  std::unique_ptr<kafka::Consumer> consumer_;
  std::string settings_text_;  // Of the last ReloadTopicSettings().
  config::NameMap<Error> settings_errors_;
};

}  // namespace

std::unique_ptr<replica::Worker> CreateIntakeWorker(const replica::Replica& replica,
                                                    std::function<void()> on_queued) {
  return std::make_unique<IntakeWorker>(replica, std::move(on_queued));
}

}  // namespace sidepost::intake
