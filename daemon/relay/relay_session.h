#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <variant>

#include "base/result.h"
#include "base/time.h"
#include "config/topology.h"
#include "kafka/delivery_report.h"
#include "postgres/connection.h"
#include "relay/commands.h"
#include "relay/events.h"
#include "relay/notify_lock.h"
#include "relay/producer_manager.h"
#include "relay/read.h"
#include "relay/relay_core.h"
#include "relay/topic_sender.h"
#include "replica/lease.h"
#include "replica/replica.h"
#include "telemetry/component.h"

namespace sidepost::relay {

// Degraded while parked entries or retries delay events.
inline constexpr telemetry::ComponentId kOutboxComponent{telemetry::WorkerId::kRelay,
                                                         telemetry::Dependency::kOutbox};

Result<SettingsSnapshot> ReadSettingsSnapshot(postgres::Connection& database,
                                              const replica::Replica& replica);

// Executes the commands of a RelayCore on Postgres and Kafka, for one lease term and one producer.
// It makes no decisions. Destroy it after any error.
class RelaySession {
 public:
  struct Context {
    const replica::Replica& replica;
    postgres::Connection& database;
    replica::Lease& lease;
    NotifyLock& notify_lock;
    ProducerManager& producer_manager;
  };
  using SharedSnapshot = std::shared_ptr<const ProducerManager::MetadataSnapshot>;
  using IterationEnd = std::variant<command::Wait, command::CloseSession>;

  static Result<std::unique_ptr<RelaySession>> Open(const Context& context, SharedSnapshot snapshot,
                                                    Instant handover_allowed_at);

  RelaySession(const Context& context, SharedSnapshot snapshot, InitialState state);

  void ApplyDeliveryReports(std::span<const kafka::DeliveryReport> reports);

  // If `snapshot` has another producer, the next iteration closes the session.
  void ApplySnapshot(const SharedSnapshot& snapshot);

  Result<IterationEnd> RunIteration();

  [[nodiscard]] RelayCore& core() { return core_; }

 private:
  Status ExecuteCommand(const command::ReadLog& read);
  Status ExecuteCommand(const command::ReadParked& read);
  Status ExecuteCommand(const command::ReadSettings& read);
  Status ExecuteCommand(const command::Produce& produce);
  Status ExecuteCommand(const command::Checkpoint& checkpoint);
  Status ExecuteCommand(const command::AcquireNotifyLock& acquire);
  Status ExecuteCommand(const command::ReleaseNotifyLock& release);
  Status ExecuteCommand(const command::RequireTopic& requirement);
  Status ExecuteCommand(const command::ReplaceProducer& replace);
  static Status ExecuteCommand(const command::LogWarning& warning);
  Status ExecuteCommand(const command::CountFailedAttempts& failures);
  Status ExecuteCommand(const command::ReportMissingEvent& missing);

  void SendBatches(std::span<const ProduceBatch> batches);
  [[nodiscard]] kafka::Producer::Partition GetPartition(const ProduceBatch& batch) const;
  [[nodiscard]] ReadContext BuildReadContext() const;
  TopicSender& GetOrCreateSender(std::string_view topic);

  const Context context_;
  SharedSnapshot snapshot_;
  RelayCore core_;
  config::NameMap<TopicSender> senders_;
};

}  // namespace sidepost::relay
