#include "support/private_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string_view>
#include <utility>

#include "support/wait.h"

namespace sidepost::test::private_tables {
namespace {

constexpr std::string_view kUnsettledPositions =
    "(SELECT unsettled FROM sidepost.relay_cursor ORDER BY revision DESC LIMIT 1)";

std::string BuildFromClause(RowSet rows) {
  switch (rows) {
    case RowSet::kOutbox:
      return "sidepost.outbox";
    case RowSet::kOutboxLog:
      return "sidepost.outbox_log";
    case RowSet::kOutboxParked:
      return "sidepost.outbox_parked";
    case RowSet::kOutboxDelayed:
      return "sidepost.outbox_delayed";
    case RowSet::kOutboxLogWithStaleCtid:
      return "sidepost.outbox_log JOIN sidepost.outbox USING (id) "
             "WHERE row_place IS DISTINCT FROM outbox.ctid";
    case RowSet::kUnsettledPositionRanges:
      return fmt::format("unnest({})", kUnsettledPositions);
    case RowSet::kInbox:
      return "sidepost.inbox";
    case RowSet::kInboxErased:
      return "sidepost.inbox WHERE erased";
    case RowSet::kQueue:
      return "sidepost.queue";
    case RowSet::kQueueWithTwoAttempts:
      return "sidepost.queue WHERE attempts = 2";
    case RowSet::kHolds:
      return "sidepost.holds";
    case RowSet::kFinished:
      return "sidepost.finished";
    case RowSet::kFinishedOnFirstAttempt:
      return "sidepost.finished WHERE attempts = 1";
    case RowSet::kDeadLetters:
      return "sidepost.dead_letters";
    case RowSet::kDeadLettersReplayed:
      return "sidepost.dead_letters WHERE replayed_at IS NOT NULL";
    case RowSet::kAuditLog:
      return "sidepost.replays";
  }
  std::unreachable();
}

std::string GetTableName(Table table) {
  switch (table) {
    case Table::kRelayCursor:
      return "sidepost.relay_cursor";
    case Table::kInbox:
      return "sidepost.inbox";
    case Table::kAuditLog:
      return "sidepost.replays";
  }
  std::unreachable();
}

std::string_view GetFieldExpression(DeadLetterField field) {
  switch (field) {
    case DeadLetterField::kHandler:
      return "handler";
    case DeadLetterField::kKey:
      return "encode(key, 'escape')";
    case DeadLetterField::kReason:
      return "reason";
    case DeadLetterField::kAttempts:
      return "attempts";
    case DeadLetterField::kError:
      return "error";
    case DeadLetterField::kOutboxPayloadSize:
      return "(SELECT octet_length(payload_bytes) FROM sidepost.outbox WHERE outbox.id = id_hash)";
  }
  std::unreachable();
}

std::string DumpTablesExcept(Session& session, const std::string& table_array) {
  return session.QueryText(R"(
      SELECT string_agg(query_to_xml(format('SELECT t::text FROM sidepost.%I t ORDER BY 1',
                                            tablename), true, false, '')::text,
                        '' ORDER BY tablename)
      FROM pg_tables WHERE schemaname = 'sidepost' AND tablename <> ALL ($1::text[]))",
                           {table_array});
}

}  // namespace

int64_t CountRows(Session& session, RowSet rows) {
  return session.QueryInt("SELECT count(*) FROM " + BuildFromClause(rows));
}

void WaitForRowCount(Session& session, RowSet rows, int64_t row_count) {
  WaitUntil(fmt::format("{} has {} rows", BuildFromClause(rows), row_count),
            [&] { return CountRows(session, rows) == row_count; });
}

int64_t CountDeclarations(Session& session, const std::string& name) {
  return session.QueryInt("SELECT count(*) FROM sidepost.declarations WHERE name = $1", {name});
}

int64_t CountDeadLetterRowsRead(Session& session) {
  return session.QueryInt(
      "SELECT pg_stat_get_tuples_returned('sidepost.dead_letters'::regclass) + "
      "pg_stat_get_tuples_returned('sidepost.dead_letters_pkey'::regclass)");
}

bool IsOutboxRelayed(Session& session) {
  return session.QueryBool(
      fmt::format("SELECT NOT EXISTS (SELECT FROM sidepost.outbox_parked) "
                  "AND NOT EXISTS (SELECT FROM sidepost.outbox_log WHERE position <@ {})",
                  kUnsettledPositions));
}

Rows ListDeadLetters(Session& session, const std::vector<DeadLetterField>& fields) {
  std::vector<std::string_view> expressions;
  expressions.reserve(fields.size());
  for (const DeadLetterField field : fields) expressions.push_back(GetFieldExpression(field));
  return session.Query(
      fmt::format("SELECT {} FROM sidepost.dead_letters ORDER BY id", fmt::join(expressions, ",")));
}

std::string GetInboxColumn(Session& session, const std::string& column) {
  return session.QueryText("SELECT " + column + " FROM sidepost.inbox");
}

std::vector<std::string> ListInboxPayloads(Session& session) {
  return session.QueryColumn(
      "SELECT convert_from(payload, 'UTF8') FROM sidepost.inbox ORDER BY seq");
}

std::vector<std::string> ListLoggedEventIds(Session& session) {
  return session.QueryColumn("SELECT id FROM sidepost.outbox_log ORDER BY position");
}

std::vector<std::string> ListSkippedTypes(Session& session) {
  return session.QueryColumn("SELECT type FROM sidepost.inbox WHERE skipped");
}

std::vector<std::string> ListQueuedHandlers(Session& session) {
  return session.QueryColumn(
      "SELECT name FROM sidepost.queue JOIN sidepost.handlers h ON h.id = handler");
}

Rows SummarizeInboxByTopic(Session& session) {
  return session.Query("SELECT topic, min(kafka_offset), count(*) FROM sidepost.inbox GROUP BY 1");
}

std::string DumpAllTables(Session& session) { return DumpTablesExcept(session, "{}"); }

std::string DumpMessageTables(Session& session) {
  return DumpTablesExcept(session, "{replays,replicas,leases,lanes,relay_cursor,epoch}");
}

std::vector<std::string> ListOwnerOnlyStatements() {
  return {"SELECT FROM sidepost.inbox",        "DELETE FROM sidepost.queue",
          "SELECT FROM sidepost.dead_letters", "UPDATE sidepost.routes SET topic = 'x'",
          "DELETE FROM sidepost.outbox_log",   "SELECT setval('sidepost.outbox_positions', 1)"};
}

void LockTableAgainstWrites(Session& session, Table table) {
  session.Exec(fmt::format("LOCK {} IN SHARE MODE", GetTableName(table)));
}

bool HasLockWaiter(Session& session, Table table) {
  return session.QueryBool(R"(
      SELECT count(*) > 0 FROM pg_locks
      WHERE NOT granted AND relation = $1::regclass
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))",
                           {GetTableName(table)});
}

void LockInboxRowsAgainstDeletion(Session& session) {
  session.Exec("SELECT FROM sidepost.inbox FOR KEY SHARE");
}

void LockOutboxRowsAgainstDeletion(Session& session) {
  session.Exec("SELECT FROM sidepost.outbox FOR KEY SHARE");
}

void LockQueue(Session& session) {
  session.Exec("SELECT pg_advisory_xact_lock(1397773140, 'sidepost.queue'::regclass::integer)");
}

void ParkAllLogEntries(Session& session, const std::string& error) {
  session.Exec(R"(
      WITH parked AS (
        INSERT INTO sidepost.outbox_parked (topic, position, attempts, due_at, last_error)
        SELECT topic, position, 1, now() + '1 hour', $1 FROM sidepost.outbox_log RETURNING position)
      UPDATE sidepost.relay_cursor
      SET unsettled = int8multirange(int8range((SELECT max(position) + 1 FROM parked), NULL)))",
               {error});
}

void MakeParkedRetriesDue(Session& session) {
  session.Exec("UPDATE sidepost.outbox_parked SET due_at = now() WHERE attempts > 0");
}

void DeleteOutboxEvents(Session& session, const std::string& payload_prefix) {
  session.Exec(R"(
      WITH deleted AS (DELETE FROM sidepost.outbox WHERE starts_with(payload, $1) RETURNING id)
      DELETE FROM sidepost.outbox_log USING deleted WHERE outbox_log.id = deleted.id)",
               {payload_prefix});
}

void SetOutboxCommitTime(Session& session, const std::string& interval) {
  session.Exec("UPDATE sidepost.outbox_log SET committed_at = now() + $1::interval", {interval});
}

void ClusterOutbox(Session& session) { session.Exec("CLUSTER sidepost.outbox USING outbox_pkey"); }

void ResetOutboxPositions(Session& session, SequenceReset reset) {
  if (reset == SequenceReset::kTruncateOutboxAndLog) {
    session.Exec("TRUNCATE sidepost.outbox, sidepost.outbox_log RESTART IDENTITY");
    return;
  }
  if (reset == SequenceReset::kTruncateLog) session.Exec("TRUNCATE sidepost.outbox_log");
  session.Exec("ALTER SEQUENCE sidepost.outbox_positions RESTART");
}

void DeleteInboxRows(Session& session, const std::vector<std::string>& payloads) {
  for (const std::string& payload : payloads) {
    session.Exec("DELETE FROM sidepost.inbox WHERE payload = $1", {payload});
  }
}

void DeleteInboxRowsFromOffset(Session& session, int64_t offset) {
  session.Exec(R"(
      WITH deleted AS (DELETE FROM sidepost.inbox WHERE kafka_offset >= $1 RETURNING seq)
      DELETE FROM sidepost.queue USING deleted WHERE inbox_seq = seq)",
               {std::to_string(offset)});
}

void SetStoredOffsets(Session& session, int64_t next_offset) {
  session.Exec("UPDATE sidepost.offsets SET next_offset = $1", {std::to_string(next_offset)});
}

void TruncateInboxAndOffsets(Session& session) {
  session.Exec("TRUNCATE sidepost.offsets, sidepost.inbox, sidepost.queue");
}

void SetInboxReceiveTime(Session& session, const std::string& interval) {
  session.Exec("UPDATE sidepost.inbox SET received_at = now() + $1::interval", {interval});
}

void AppendQueueRowCopies(Session& session, int copy_count) {
  session.Exec("ALTER TABLE sidepost.queue SET (autovacuum_enabled = off); ANALYZE");
  session.Exec("BEGIN");
  LockQueue(session);
  const int64_t last_position = session.QueryInt(
      "SELECT setval('sidepost.queue_positions', nextval('sidepost.queue_positions') + $1 - 1)",
      {std::to_string(copy_count)});
  session.Exec(fmt::format(R"(
      INSERT INTO sidepost.queue (handler, position, inbox_seq, order_key, bytes)
      SELECT handler, n, inbox_seq, order_key, bytes
      FROM sidepost.queue, generate_series({}, {}) n;
      COMMIT)",
                           last_position - copy_count + 1, last_position));
}

void RevokeInsertOnFinished(Session& session, const std::string& role) {
  session.Exec("REVOKE INSERT ON sidepost.finished FROM " + role);
}

void GrowInboxAndQueue(Session& session, int inbox_row_count, int queue_row_count) {
  session.Exec(fmt::format(R"(
      ALTER TABLE sidepost.queue SET (autovacuum_enabled = off);
      ALTER TABLE sidepost.inbox SET (autovacuum_enabled = off);
      ANALYZE;
      INSERT INTO sidepost.inbox (seq, id_hash, scope, kafka_offset, occurred_at, partition,
                                  version, id, topic, key)
      SELECT n, lpad(to_hex(n), 32, '0')::uuid, 0, n, now(), 0, 1, n, topic, key
      FROM sidepost.inbox, generate_series(2, {}) n;
      INSERT INTO sidepost.queue (handler, position, inbox_seq, order_key, bytes)
      SELECT handler, n, n, order_key, bytes FROM sidepost.queue, generate_series(2, {}) n)",
                           inbox_row_count, queue_row_count));
}

void InsertStoredOffset(Session& session, const std::string& topic, const std::string& topic_id,
                        int64_t next_offset, const std::string& age) {
  session.Exec(R"(
      INSERT INTO sidepost.offsets (topic, cluster_id, topic_id, partition, next_offset, seed,
                                    created_at)
      VALUES ($1, 'cluster', $2, 0, $3, 0, now() - $4::interval))",
               {topic, topic_id, std::to_string(next_offset), age});
}

void InsertInboxRows(Session& session, const std::vector<std::string>& topics, int row_count,
                     const std::string& age) {
  session.Exec(R"(
      INSERT INTO sidepost.inbox (seq, id_hash, scope, kafka_offset, occurred_at, received_at,
                                  partition, version, id, topic)
      SELECT row_number() OVER (), gen_random_uuid(), 0, n, now(), now() - $3::interval, 0, 1, n,
             topic
      FROM generate_series(1, $2) n, string_to_table($1, ',') topic)",
               {fmt::format("{}", fmt::join(topics, ",")), std::to_string(row_count), age});
}

void AlterTable(Session& session, const std::string& table, const std::string& actions) {
  session.Exec("ALTER TABLE sidepost." + table + " " + actions);
}

Rows ListColumnsByPayload(Session& session, const std::string& table, const std::string& columns) {
  return session.Query("SELECT " + columns + " FROM sidepost." + table + " ORDER BY payload");
}

void DeleteColumnFromRowCopies(Session& session, const std::string& column) {
  session.Exec("UPDATE sidepost.dead_letters SET message = message - $1::text", {column});
}

void SetTopicFormat(Session& session, const std::string& topic, const std::string& format) {
  session.Exec(R"(
      INSERT INTO sidepost.topics (name, format, partitioner, id_header, type_header)
      VALUES ($1, $2, 'murmur2', '', '')
      ON CONFLICT (name) DO UPDATE SET format = excluded.format)",
               {topic, format});
}

void InsertReplicaDeclaringTopic(Session& session, const std::string& replica_id,
                                 const std::string& topic) {
  session.Exec(R"(
      WITH declaration AS (
        INSERT INTO sidepost.declarations (kind, name, body)
        SELECT 'topic', name, to_jsonb(t) || '{"kind": "topic"}' FROM sidepost.topics t
        WHERE name = $2 RETURNING id)
      INSERT INTO sidepost.replicas (id, host, version, declarations, work_status)
      SELECT $1, 'test', '99.0.0', ARRAY[id],
             '[{"worker": "relay", "scope": "", "status": "healthy"}]'
      FROM declaration)",
               {replica_id, topic});
  session.Exec(R"(
      CREATE FUNCTION public.copy_heartbeat() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN
        UPDATE sidepost.replicas SET seen_at = NEW.seen_at WHERE version = '99.0.0';
        RETURN NULL;
      END $$;
      CREATE TRIGGER copy_heartbeat AFTER UPDATE OF seen_at ON sidepost.replicas
      FOR EACH ROW WHEN (NEW.version <> '99.0.0') EXECUTE FUNCTION public.copy_heartbeat())");
}

void SimulateClockStepBack(Session& session, const std::string& interval) {
  session.Exec(R"(
      WITH leases AS (UPDATE sidepost.leases SET expires_at = expires_at + $1::interval),
           holds AS (UPDATE sidepost.holds SET due_at = due_at + $1::interval),
           parked AS (UPDATE sidepost.outbox_parked SET due_at = due_at + $1::interval)
      UPDATE sidepost.replicas
      SET seen_at = seen_at + $1::interval, steady_since = steady_since + $1::interval)",
               {interval});
}

void SetInsertPrivilege(Session& session, Table table, const std::string& role, bool is_granted) {
  session.Exec(is_granted ? fmt::format("GRANT INSERT ON {} TO {}", GetTableName(table), role)
                          : fmt::format("REVOKE INSERT ON {} FROM {}", GetTableName(table), role));
}

void AppendDeadLetterCopies(Session& session, int64_t id, int copy_count) {
  session.Exec(R"(
      INSERT INTO sidepost.dead_letters OVERRIDING USER VALUE
      SELECT d.* FROM sidepost.dead_letters d, generate_series(1, $2) WHERE id = $1)",
               {std::to_string(id), std::to_string(copy_count)});
}

void SetDeadLetterReason(Session& session, int64_t id, const std::string& reason) {
  session.Exec("UPDATE sidepost.dead_letters SET reason = $2 WHERE id = $1",
               {std::to_string(id), reason});
}

void SetDeadLetterAge(Session& session, int64_t id, const std::string& age) {
  session.Exec("UPDATE sidepost.dead_letters SET failed_at = now() - $2::interval WHERE id = $1",
               {std::to_string(id), age});
}

void SetAuditRowAge(Session& session, const std::string& action, const std::string& age) {
  session.Exec("UPDATE sidepost.replays SET at = now() - $2::interval WHERE action = $1",
               {action, age});
}

int64_t GetSchemaVersion(Session& session) {
  return session.QueryInt("SELECT max(version) FROM sidepost.migrations");
}

int64_t CountInstalledRevisions(Session& session) {
  return session.QueryInt("SELECT count(*) FROM pg_views WHERE viewname ~ '^sidepost_revision_r'");
}

void SimulateLaterMigration(Session& session, int version, const std::string& oldest_release) {
  session.Exec(
      fmt::format("INSERT INTO sidepost.migrations (version, checksum) VALUES ({0}, 'unknown');"
                  "CREATE OR REPLACE VIEW sidepost.schema_version AS"
                  "  SELECT {0} AS version, text '{1}' AS oldest_release",
                  version, oldest_release));
}

void SimulateOtherRevision(Session& session, const std::string& release) {
  session.Exec(fmt::format(
      "CREATE FUNCTION sidepost.get_one_r00000000() RETURNS integer RETURN 1;"
      "CREATE VIEW sidepost.sidepost_revision_r00000000 AS SELECT sidepost.get_one_r00000000();"
      "CREATE OR REPLACE VIEW sidepost.installed_api AS"
      "  SELECT text '{}' AS release, text '00000000' AS revision",
      release));
}

void SetMigrationChecksum(Session& session, int version, const std::string& checksum) {
  session.Exec("UPDATE sidepost.migrations SET checksum = $2 WHERE version = $1",
               {std::to_string(version), checksum});
}

void TruncateAllTables(Session& session) {
  const std::string statement = session.QueryText(
      "SELECT format('TRUNCATE %s RESTART IDENTITY', string_agg('sidepost.' || tablename, ', '))"
      " FROM pg_tables WHERE schemaname = 'sidepost'");
  // A running sidecar locks the tables in another order, so the statement can lose a deadlock.
  session.Exec(
      fmt::format("DO $$ BEGIN LOOP BEGIN {}; EXIT; EXCEPTION WHEN deadlock_detected THEN END; END "
                  "LOOP; END $$",
                  statement));
}

std::string GetConcurrentIndexState(Session& session) {
  return session.QueryText(
      "SELECT CASE WHEN EXISTS (SELECT FROM pg_index WHERE NOT indisvalid) THEN 'invalid'"
      " WHEN to_regclass('sidepost.dead_letters_by_handler') IS NULL THEN 'missing'"
      " ELSE 'valid' END");
}

int64_t GetConcurrentIndexOid(Session& session) {
  return session.QueryInt("SELECT 'sidepost.outbox_by_key_bytes'::regclass::oid");
}

}  // namespace sidepost::test::private_tables
