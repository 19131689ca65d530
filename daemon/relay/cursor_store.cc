#include "relay/cursor_store.h"

#include <optional>
#include <utility>

#include "outbox/parked_writes.h"
#include "postgres/batch.h"
#include "relay/cursor_store.sql.h"
#include "relay/read.h"
#include "telemetry/log.h"

namespace sidepost::relay {
namespace {

Status RepairPositions(postgres::Connection& database, replica::Lease& lease) {
  bool is_repaired = false;
  while (true) {
    postgres::Batch batch;
    const auto step = batch.Add(sql::kRunPositionRepairStep);
    const postgres::BatchResults results = SP_TRY(lease.RunFenced(database, std::move(batch)));
    if (!results[step].front().GetBool("has_run")) break;
    is_repaired = true;
  }
  if (is_repaired) {
    telemetry::LogWarning(
        "the sequence outbox_positions was behind the relay's cursor and has been moved ahead; the "
        "events written since it was reset will be sent after the older ones");
  }
  return {};
}

TopicSet DecodeTopicSet(const postgres::Rows& rows) {
  TopicSet topics;
  for (const postgres::Row& row : rows) topics.emplace(row.GetText("topic"));
  return topics;
}

}  // namespace

Result<InitialState> LoadStoredState(postgres::Connection& database, replica::Lease& lease) {
  SP_TRY(RepairPositions(database, lease));
  postgres::Batch batch;
  const auto cursor = batch.Add(sql::kLoadCursor);
  const auto parked_topics = batch.Add(sql::kListParkedTopics);
  const postgres::BatchResults results = SP_TRY(database.RunBatch(batch));

  InitialState state;
  for (const postgres::Row& row : results[cursor]) {
    state.cursor.push_back(
        {.begin = row.GetInt("low"),
         .end = row.GetOptional<LogPosition>("high").value_or(kUnboundedPosition)});
  }
  if (state.cursor.empty() || state.cursor.back().end != kUnboundedPosition) {
    return MakeError(ErrorKind::kInternal,
                     "the table relay_cursor has no valid row; to send every retained event again, "
                     "insert (1, '{{[1,)}}') into it");
  }
  const postgres::Row row = results[cursor].front();
  state.watermark = {.position = row.GetInt("last_read"),
                     .committed_at = row.GetOptional<Timestamp>("last_read_at")};
  state.parked_topics = DecodeTopicSet(results[parked_topics]);
  return state;
}

Result<CheckpointResult> CommitCheckpoint(postgres::Connection& database, replica::Lease& lease,
                                          const command::Checkpoint& checkpoint) {
  postgres::Batch batch;
  for (const DeadLetter& dead_letter : checkpoint.writes.dead_letters) {
    batch.Add(sql::kInsertDeadLetter, dead_letter.id, dead_letter.reason, dead_letter.error,
              dead_letter.failed_attempts);
  }
  outbox::AddParkedWrites(checkpoint.writes.parked, batch);
  std::optional<postgres::StatementId> hold_counts;
  std::optional<postgres::StatementId> parked_topics;
  if (checkpoint.must_count_holds) hold_counts = batch.Add(sql::kCountHolds);
  if (checkpoint.must_list_parked_topics) parked_topics = batch.Add(sql::kListParkedTopics);

  postgres::Statement statement(sql::kCheckpointCursor);
  BindRanges(checkpoint.cursor, std::nullopt, statement);
  statement.Bind(checkpoint.watermark.position);
  statement.Bind(checkpoint.watermark.committed_at);
  statement.Bind(checkpoint.is_durable);
  const auto cursor = batch.Add(std::move(statement));
  const postgres::BatchResults results = SP_TRY(lease.RunFenced(database, std::move(batch)));

  CheckpointResult result;
  result.transaction_id = results[cursor].front().GetInt("transaction_id");
  result.next_delayed_in = results[cursor].front().GetOptional<Duration>("next_delayed_in");
  result.has_cancellations = results[cursor].front().GetBool("has_cancellations");
  result.renew_lease_at = lease.renew_at();
  if (hold_counts) {
    for (const postgres::Row& row : results[*hold_counts]) {
      result.hold_counts.emplace(row.GetText("topic"), row.GetInt("hold_count"));
    }
  }
  if (parked_topics) result.parked_topics = DecodeTopicSet(results[*parked_topics]);
  return result;
}

}  // namespace sidepost::relay
