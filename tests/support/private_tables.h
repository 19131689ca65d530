// The only C++ test code that names Sidepost's private tables and sequences. It accesses them
// directly, because private SQL functions and views have different names in each release.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/database.h"

namespace sidepost::test::private_tables {

// A table, or the rows of a table that meet a condition.
enum class RowSet {
  kOutbox,
  kOutboxLog,
  kOutboxParked,
  kOutboxDelayed,
  kOutboxLogWithStaleCtid,
  kUnsettledPositionRanges,
  kInbox,
  kInboxErased,
  kQueue,
  kQueueWithTwoAttempts,
  kHolds,
  kFinished,
  kFinishedOnFirstAttempt,
  kDeadLetters,
  kDeadLettersReplayed,
  kAuditLog,
};

enum class Table { kRelayCursor, kInbox, kAuditLog };
enum class DeadLetterField { kHandler, kKey, kReason, kAttempts, kError, kOutboxPayloadSize };

// Reads.

int64_t CountRows(Session& session, RowSet rows);
void WaitForRowCount(Session& session, RowSet rows, int64_t row_count);
int64_t CountDeclarations(Session& session, const std::string& name);

// The rows of dead_letters read by sequential and primary key scans, as far as they are reported.
int64_t CountDeadLetterRowsRead(Session& session);

// Whether the stored cursor has passed the whole outbox log and no entry is parked.
bool IsOutboxRelayed(Session& session);

// In insertion order.
Rows ListDeadLetters(Session& session, const std::vector<DeadLetterField>& fields);
std::vector<std::string> ListInboxPayloads(Session& session);

// The value of `column` in the only inbox row.
std::string GetInboxColumn(Session& session, const std::string& column);

// The outbox ids in the log, ordered by position.
std::vector<std::string> ListLoggedEventIds(Session& session);

std::vector<std::string> ListSkippedTypes(Session& session);

// The handler name of each queue row.
std::vector<std::string> ListQueuedHandlers(Session& session);

// {topic, lowest offset, row count} for each topic in the inbox.
Rows SummarizeInboxByTopic(Session& session);

// The text of every row of every table in the schema.
std::string DumpAllTables(Session& session);

// DumpAllTables() without the audit log and the tables that an idle replica writes.
std::string DumpMessageTables(Session& session);

// Statements on private tables and sequences that the application's role must not be able to run.
std::vector<std::string> ListOwnerOnlyStatements();

// Locks, held until the caller's transaction ends.

void LockTableAgainstWrites(Session& session, Table table);
bool HasLockWaiter(Session& session, Table table);
void LockInboxRowsAgainstDeletion(Session& session);

void LockOutboxRowsAgainstDeletion(Session& session);

// Takes the advisory lock that serializes writers of the queue.
void LockQueue(Session& session);

// Writes to the outbox tables.

// Parks every log entry with one failed attempt and a retry in 1 h, and moves the cursor past it.
void ParkAllLogEntries(Session& session, const std::string& error);
void MakeParkedRetriesDue(Session& session);

// Deletes the outbox rows whose payload starts with `payload_prefix`, and their log entries.
void DeleteOutboxEvents(Session& session, const std::string& payload_prefix);

// Sets the commit time of every log entry to now() plus `interval`.
void SetOutboxCommitTime(Session& session, const std::string& interval);

// Rewrites the outbox in id order, which changes the ctid of its rows.
void ClusterOutbox(Session& session);

enum class SequenceReset { kTruncateOutboxAndLog, kTruncateLog, kKeepLog };

// Restarts the sequence of log positions at 1.
void ResetOutboxPositions(Session& session, SequenceReset reset);

// Writes to the inbox tables.

void DeleteInboxRows(Session& session, const std::vector<std::string>& payloads);

// Deletes the inbox rows with a Kafka offset of at least `offset`, and their queue rows.
void DeleteInboxRowsFromOffset(Session& session, int64_t offset);
void SetStoredOffsets(Session& session, int64_t next_offset);
void TruncateInboxAndOffsets(Session& session);

// Sets the receive time of every inbox row to now() plus `interval`, such as "-1 year".
void SetInboxReceiveTime(Session& session, const std::string& interval);

// Appends `copy_count` copies of the only queue row, and leaves the planner statistics stale.
void AppendQueueRowCopies(Session& session, int copy_count);

// Makes every ack that `role` settles fail.
void RevokeInsertOnFinished(Session& session, const std::string& role);

// Copies the only inbox row and the only queue row until the tables have the given row counts, and
// leaves the planner statistics stale. No sidecar may be running.
void GrowInboxAndQueue(Session& session, int inbox_row_count, int queue_row_count);

// Inserts the stored offset of partition 0. `age` is an interval.
void InsertStoredOffset(Session& session, const std::string& topic, const std::string& topic_id,
                        int64_t next_offset, const std::string& age);

// Fills an empty inbox with offsets 1 to `row_count` of partition 0 of each topic, received `age`
// ago.
void InsertInboxRows(Session& session, const std::vector<std::string>& topics, int row_count,
                     const std::string& age);

// Schema changes, as a later release would make them. `table` is "outbox" or "inbox".

void AlterTable(Session& session, const std::string& table, const std::string& actions);

// Returns `columns`, an SQL list, of every row in payload order.
Rows ListColumnsByPayload(Session& session, const std::string& table, const std::string& columns);

// Removes the column from every dead letter's copy of its row.
void DeleteColumnFromRowCopies(Session& session, const std::string& column);

// Writes to the other tables.

// Overrides the registered format of `topic`, until a replica registers or unregisters. An
// unregistered topic is inserted.
void SetTopicFormat(Session& session, const std::string& topic, const std::string& format);

// Inserts a replica that declares the registered settings of `topic`, and reports a healthy relay
// with each heartbeat of another replica.
void InsertReplicaDeclaringTopic(Session& session, const std::string& replica_id,
                                 const std::string& topic);

// Adds `interval` to the times in leases, heartbeats and retries, which is what they look like
// after the server's clock has stepped back by `interval`.
void SimulateClockStepBack(Session& session, const std::string& interval);

void SetInsertPrivilege(Session& session, Table table, const std::string& role, bool is_granted);

// Appends `copy_count` copies of the dead letter `id`.
void AppendDeadLetterCopies(Session& session, int64_t id, int copy_count);
void SetDeadLetterReason(Session& session, int64_t id, const std::string& reason);
void SetDeadLetterAge(Session& session, int64_t id, const std::string& age);
void SetAuditRowAge(Session& session, const std::string& action, const std::string& age);

// The schema itself.

// The version that release 0.1.0 reads.
int64_t GetSchemaVersion(Session& session);
int64_t CountInstalledRevisions(Session& session);

// Records a migration by a later release, on which `oldest_release` and later can run.
void SimulateLaterMigration(Session& session, int version, const std::string& oldest_release);

// Installs a function and a dependent view under another revision, and marks the API as installed
// by `release`.
void SimulateOtherRevision(Session& session, const std::string& release);
void SetMigrationChecksum(Session& session, int version, const std::string& checksum);

// Empties every table of the schema, in one statement.
void TruncateAllTables(Session& session);

// The index that the upgrade builds concurrently: "missing", "invalid" or "valid".
std::string GetConcurrentIndexState(Session& session);
int64_t GetConcurrentIndexOid(Session& session);

}  // namespace sidepost::test::private_tables

namespace sidepost::test {

using private_tables::DeadLetterField;
using private_tables::RowSet;

}  // namespace sidepost::test
