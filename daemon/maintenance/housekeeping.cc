#include "maintenance/housekeeping.h"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "maintenance/gauges.h"
#include "maintenance/retention.h"

namespace sidepost::maintenance {
namespace {

constexpr Duration kMinSampleInterval = std::chrono::seconds(5);
constexpr Duration kMaxSampleInterval = std::chrono::seconds(60);

// Dead tuples retained for an old snapshot slow the gauge queries down. The interval until the next
// sample is this multiple of the last sample's duration, within the two bounds above.
constexpr int kSampleIntervalFactor = 50;

// A sample delays the heartbeat while it uses that connection. After one that takes longer than
// kMaxSharedSampleDuration, the next uses the worker's own.
constexpr Duration kMaxSharedSampleDuration = std::chrono::milliseconds(250);
constexpr Duration kSharedStatementTimeout = std::chrono::seconds(1);

// Its own connection is open only during a retention sweep or a slow sample.
class HousekeepingWorker final : public replica::Worker {
 public:
  explicit HousekeepingWorker(const replica::Replica& replica)
      : Worker(replica, telemetry::WorkerId::kHousekeeping),
        retention_(replica.topology.retention, replica.id) {}

 private:
  Result<Duration> RunIteration() override {
    if (is_stopping()) return Duration(0);
    if (Clock::now() >= next_sample_time_) SP_TRY(SampleGauges());
    const Instant next_batch_time =
        SP_TRY(retention_.RunDueBatch(replica().heartbeat_pool, database()));
    if (!retention_.holds_lease()) database().Close();
    return GetInterval(Clock::now(), std::min(next_batch_time, next_sample_time_));
  }

  void Shutdown() override { std::ignore = retention_.ReleaseLease(database()); }

  void ResetAfterError(const Error& /*error*/) override { database().Close(); }

  Status SampleGauges() {
    Status status;
    if (sample_duration_ > kMaxSharedSampleDuration || !SampleOverHeartbeatConnection()) {
      SP_TRY(database().Connect());
      status = MeasureSample(database());
    }
    // A first failure is retried at once, since its duration is probably that of an outage. After
    // later ones the minimum interval is 0, so that the worker's health keeps reporting the error.
    const bool had_failed = std::exchange(has_sample_failed_, !status);
    if (!status && !had_failed) return status;
    next_sample_time_ =
        Clock::now() + std::clamp(sample_duration_ * kSampleIntervalFactor,
                                  status ? kMinSampleInterval : Duration(0), kMaxSampleInterval);
    return status;
  }

  Status SampleOverHeartbeatConnection() {
    const auto connection = SP_TRY(replica().heartbeat_pool.Acquire());
    return connection->RunTransactionWithSettings(kSharedStatementTimeout, /*pin_plans=*/true,
                                                  [&] { return MeasureSample(*connection); });
  }

  Status MeasureSample(postgres::Connection& connection) {
    const Instant start_time = Clock::now();
    Status status = gauges_.SampleDatabase(connection);
    sample_duration_ = GetInterval(start_time, Clock::now());
    return status;
  }

  BacklogGauges gauges_;
  Retention retention_;
  Instant next_sample_time_;
  Duration sample_duration_{};
  bool has_sample_failed_ = false;
};

}  // namespace

std::unique_ptr<replica::Worker> CreateHousekeepingWorker(const replica::Replica& replica) {
  return std::make_unique<HousekeepingWorker>(replica);
}

}  // namespace sidepost::maintenance
