#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "dispatch/prefetch_buffer.h"
#include "dispatch/queue_row_decoder.h"
#include "dispatch/settlement.h"
#include "postgres/batch.h"

namespace sidepost::dispatch {

// One handler's part of a round trip to Postgres. It runs in this order: the settlements, the
// position scan, the deletion of due holds, the key scans.
struct QueueStep {
  int handler_id = 0;
  std::vector<Settlement> settlements;
  ReadPlan reads;
  ShardMask due_hold_shards = 0;
  std::size_t max_due_holds = 0;   // How many due holds in due_hold_shards to delete.
  ShardMask probe_key_shards = 0;  // If not 0, finds the newest untried key in these shards.

  [[nodiscard]] bool HasWrites() const { return !settlements.empty() || max_due_holds > 0; }
};

struct QueueStepResult {
  struct DeletedHold {
    OrderKey key;
    QueuePosition position;
  };

  std::vector<SettlementResult> settlement_results;  // One for each of QueueStep::settlements.
  std::optional<PositionScanResult> position_scan;
  std::vector<DeletedHold> deleted_holds;
  std::optional<Duration> next_hold_due_in;  // Set if max_due_holds > 0 and a hold is due soon.
  std::vector<KeyScanResult> key_scans;
  std::optional<OrderKey> probe_key;
};

// Encodes a QueueStep as statements, and decodes their results. Owned by the dispatch thread.
class QueueStepCodec {
 public:
  // Each is set if the step has that statement.
  struct StatementIds {
    std::optional<postgres::StatementId> bulk_finish;
    std::optional<postgres::StatementId> settle_attempts;
    std::optional<postgres::StatementId> outcome_conflicts;
    std::optional<postgres::StatementId> scan_bounds;
    std::optional<postgres::StatementId> position_scan;
    std::optional<postgres::StatementId> delete_due_holds;
    std::optional<postgres::StatementId> next_hold_due;
    std::optional<postgres::StatementId> key_scans;
    std::optional<postgres::StatementId> probe_key;
  };

  // `payloads` must outlive the codec.
  explicit QueueStepCodec(PayloadCache& payloads) : payloads_(payloads) {}

  static StatementIds EncodeStep(const QueueStep& step, postgres::Batch& batch);
  QueueStepResult DecodeStepResult(const QueueStep& step, const StatementIds& ids,
                                   const postgres::BatchResults& results);

 private:
  PositionScanResult DecodePositionScan(const ReadPlan& plan, postgres::Row bounds,
                                        const postgres::Rows& rows);
  std::vector<KeyScanResult> DecodeKeyScans(const ReadPlan& plan, const postgres::Rows& rows);

  TopicNameSet topic_names_;
  PayloadCache& payloads_;
};

}  // namespace sidepost::dispatch
