package harness

// This is the only Go file that names Sidepost's private tables and sequences. It calls no private
// function or view, because their names depend on the release.

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"
)

// Querier is a *pgx.Conn, a *pgxpool.Pool or a pgx.Tx.
type Querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// QueryRows returns the rows of a query, with the columns assigned to Row's fields by position.
func QueryRows[Row any](ctx context.Context, querier Querier, sql string, args ...any) ([]Row, error) {
	rows, _ := querier.Query(ctx, sql, args...) // CollectRows returns the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
}

// QueryValue returns the result of a query of one row and one column.
func QueryValue[Value any](ctx context.Context, querier Querier, sql string, args ...any) (value Value, err error) {
	err = querier.QueryRow(ctx, sql, args...).Scan(&value)
	return value, err
}

// PrivateTable is a table that is not part of the documented SQL API.
type PrivateTable string

// The tables that CountRows accepts.
const (
	InboxTable       PrivateTable = "sidepost.inbox"
	QueueTable       PrivateTable = "sidepost.queue"
	FinishedTable    PrivateTable = "sidepost.finished"
	DeadLettersTable PrivateTable = "sidepost.dead_letters"
)

// CountRows returns the row count of table.
func CountRows(ctx context.Context, querier Querier, table PrivateTable) (int, error) {
	return QueryValue[int](ctx, querier, "SELECT count(*) FROM "+string(table))
}

// DeleteRows deletes every row of table, with a DELETE statement as retention does.
func DeleteRows(ctx context.Context, querier Querier, table PrivateTable) error {
	_, err := querier.Exec(ctx, "DELETE FROM "+string(table))
	return err
}

// SumStoredOffsets returns the sum of the next offsets to consume, over all partitions.
func SumStoredOffsets(ctx context.Context, querier Querier) (int, error) {
	return QueryValue[int](ctx, querier, "SELECT coalesce(sum(next_offset), 0)::bigint FROM sidepost.offsets")
}

// GetInboxKeyAndID returns the key and the event id of the inbox row with that sequence number.
func GetInboxKeyAndID(ctx context.Context, querier Querier, sequenceNumber int) (key, id string, err error) {
	err = querier.QueryRow(ctx, "SELECT convert_from(key, 'UTF8'), id FROM sidepost.inbox WHERE seq = $1",
		sequenceNumber).Scan(&key, &id)
	return key, id, err
}

// DeadLetter identifies a dead letter. Handler is empty for one of the outbox.
type DeadLetter struct {
	ID, Handler, Reason string
}

// ListDeadLetters returns the dead letters of topics, replayed and erased ones included.
func ListDeadLetters(ctx context.Context, querier Querier, topics []string) ([]DeadLetter, error) {
	return QueryRows[DeadLetter](ctx, querier,
		`SELECT event_id, coalesce(handler, ''), reason FROM sidepost.dead_letters WHERE topic = ANY($1)`, topics)
}

// InsertRejectedDeadLetters adds, for every handler, a REJECTED dead letter for each of the inbox
// rows with sequence numbers 1 to count.
func InsertRejectedDeadLetters(ctx context.Context, querier Querier, count int) error {
	_, err := querier.Exec(ctx, `
		INSERT INTO sidepost.dead_letters (direction, handler, id_hash, event_id, topic, type, key,
		                                   correlation_id, reason, error, attempts, message)
		SELECT 'inbox', h.name, i.id_hash, i.id, i.topic, i.type, i.key, i.correlation_id, 'REJECTED',
		       'injected failure', 1, to_jsonb(i)
		FROM sidepost.inbox i, sidepost.handlers h WHERE i.seq BETWEEN 1 AND $1 ORDER BY i.seq`, count)
	return err
}

// StageCounts holds the row counts of some topics in each stage, from one snapshot.
type StageCounts struct {
	InboxRows, OutboxDeadLetters, QueueRows int
}

// CountStageRows counts the rows of topics. It does not scan the retainedCount rows that
// PreloadRetainedRows inserted.
func CountStageRows(
	ctx context.Context, querier Querier, topics []string, retainedCount int,
) (counts StageCounts, err error) {
	err = querier.QueryRow(ctx, `
		SELECT (SELECT count(*) FROM sidepost.inbox WHERE seq > $2 AND topic = ANY($1)),
		       (SELECT count(*) FROM sidepost.dead_letters WHERE handler IS NULL AND topic = ANY($1)),
		       (SELECT count(*) FROM sidepost.queue q JOIN sidepost.handlers h ON h.id = q.handler
		        WHERE h.topics && $1)`, topics, retainedCount,
	).Scan(&counts.InboxRows, &counts.OutboxDeadLetters, &counts.QueueRows)
	return counts, err
}

// CountParkedRows returns the number of parked outbox rows of topic.
func CountParkedRows(ctx context.Context, querier Querier, topic string) (int, error) {
	return QueryValue[int](ctx, querier, "SELECT count(*) FROM sidepost.outbox_parked WHERE topic = $1", topic)
}

// CountRowsContaining returns the number of outbox, inbox and dead-letter rows of topic that
// contain one of fragments in any column, as text or as bytes.
func CountRowsContaining(ctx context.Context, querier Querier, topic string, fragments ...string) (int, error) {
	return QueryValue[int](ctx, querier, `
		SELECT count(*) FROM (
		  SELECT o::text FROM sidepost.outbox o WHERE topic = $1 UNION ALL
		  SELECT i::text FROM sidepost.inbox i WHERE topic = $1 UNION ALL
		  SELECT d::text FROM sidepost.dead_letters d WHERE topic = $1) stored (content)
		WHERE EXISTS (SELECT FROM unnest($2::text[]) fragment
		              WHERE strpos(content, fragment) > 0
		                 OR strpos(content, encode(convert_to(fragment, 'UTF8'), 'hex')) > 0)`,
		topic, fragments)
}

// retainedEventsSQL generates $1 events of topic $2 over the last ten days, oldest first, on 10,000
// keys. Payloads are short to save loading time: the cost of retained rows is in the indexes.
const retainedEventsSQL = `(
	SELECT n, at, 'order-' || n % 10000 AS key, '{"n": "#0000000000"}' AS payload, $2::text AS topic,
	       (lpad(to_hex((date_part('epoch', at) * 1000)::bigint), 12, '0') || '70008' ||
	        lpad(to_hex(n), 15, '0'))::uuid AS id
	FROM (SELECT n, date_trunc('day', now()) - interval '10 days' / $1::int * ($1::int - n) AS at
	      FROM (SELECT generate_series(1, $1::int) AS n) numbers OFFSET 0) times OFFSET 0) events`

type retainedTable struct{ name, insertSQL string }

// retainedTableGroups are loaded in parallel, each group on one connection.
var retainedTableGroups = [][]retainedTable{
	{
		{"sidepost.outbox", `(id, type, payload, key, topic, version, occurred_at, correlation_id, tombstone, created_at)
			SELECT id, 'OrderPlaced', payload, key, topic, 1, at, id, false, at FROM ` + retainedEventsSQL},
		{"sidepost.outbox_log", `(position, id, committed_at, bytes, topic)
			SELECT n, id, at, length(payload), topic FROM ` + retainedEventsSQL},
	},
	{
		{"sidepost.inbox", `(seq, id_hash, scope, kafka_offset, occurred_at, received_at, partition, version, id,
			topic, type, correlation_id, key, payload)
			SELECT n, id, 0, n, at, at, 0, 1, id, topic, 'OrderPlaced', id, key::bytea, payload::bytea
			FROM ` + retainedEventsSQL},
		{"sidepost.finished", `(inbox_seq, finished_at, handler, attempts)
			SELECT generate_series(1, $1::int), now(), 1, 1 WHERE $2::text IS NOT NULL`},
	},
}

// indexDefinitionsSQL returns the statements that drop and create each index of table $1.
const indexDefinitionsSQL = `
	SELECT CASE WHEN c.oid IS NULL THEN format('DROP INDEX %s', indexrelid::regclass)
	            ELSE format('ALTER TABLE %s DROP CONSTRAINT %I', indrelid::regclass, conname) END,
	       CASE WHEN c.oid IS NULL THEN pg_get_indexdef(indexrelid)
	            ELSE format('ALTER TABLE %s ADD CONSTRAINT %I %s', indrelid::regclass, conname,
	                        pg_get_constraintdef(c.oid)) END
	FROM pg_index LEFT JOIN pg_constraint c ON conindid = indexrelid
	WHERE indrelid = $1::regclass`

// PreloadRetainedRows inserts count sent OrderPlaced events of topic into the outbox, and the same
// events into the inbox as finished by the handler with id 1. The schema must be migrated and hold
// no event, no sidecar may be running, and the role must be a superuser.
func PreloadRetainedRows(ctx context.Context, databaseURL, topic string, count int) error {
	var loaders errgroup.Group
	for _, tables := range retainedTableGroups {
		loaders.Go(func() error {
			for _, table := range tables {
				if err := loadRetainedTable(ctx, databaseURL, table, count, topic); err != nil {
					return fmt.Errorf("preloading %s: %w", table.name, err)
				}
			}
			return nil
		})
	}
	if err := loaders.Wait(); err != nil {
		return err
	}
	return Exec(ctx, databaseURL, fmt.Sprintf(`
		SELECT setval('sidepost.outbox_positions', %d), setval('sidepost.queue_positions', %[1]d);
		UPDATE sidepost.relay_cursor SET unsettled = int8multirange(int8range(%[1]d + 1, NULL))`, count))
}

// loadRetainedTable inserts with triggers disabled, and rebuilds the indexes afterwards.
func loadRetainedTable(ctx context.Context, databaseURL string, table retainedTable, args ...any) error {
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	indexes, err := QueryRows[struct{ DropSQL, CreateSQL string }](ctx, conn, indexDefinitionsSQL, table.name)
	execUnlessFailed := func(sql string, args ...any) {
		if err == nil {
			_, err = conn.Exec(ctx, sql, args...)
		}
	}
	execUnlessFailed(`SET session_replication_role = replica; SET maintenance_work_mem = '2GB';
		SET max_parallel_maintenance_workers = 0; SET jit = off`)
	for _, index := range indexes {
		execUnlessFailed(index.DropSQL)
	}
	execUnlessFailed("INSERT INTO "+table.name+" "+table.insertSQL, args...)
	for _, index := range indexes {
		execUnlessFailed(index.CreateSQL)
	}
	execUnlessFailed("VACUUM ANALYZE " + table.name)
	return err
}
