package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"sidepost/tests/support/harness"
)

// A database belongs to one trial, and has one connection for setup and checks.
type database struct {
	*harness.Database
	ctx  context.Context
	conn *pgx.Conn
}

func (e *environment) newDatabase() *database {
	return e.openDatabase(must(harness.CreateDatabase(e.ctx, e.serverURL, "bench")))
}

// copyDatabase copies template, which must have no open connection.
func (e *environment) copyDatabase(template *database) *database {
	return e.openDatabase(must(template.Copy(e.ctx)))
}

func (e *environment) openDatabase(d *harness.Database) *database {
	return &database{d, e.ctx, must(pgx.Connect(e.ctx, d.URL))}
}

func (d *database) connect() *pgx.Conn { return must(pgx.Connect(d.ctx, d.URL)) }

func (d *database) exec(sql string, args ...any) { must(d.conn.Exec(d.ctx, sql, args...)) }

func (d *database) queryCount(sql string, args ...any) int {
	return must(harness.QueryValue[int](d.ctx, d.conn, sql, args...))
}

// expectCount fails unless the query returns expected.
func (d *database) expectCount(expected int, sql string, args ...any) {
	if actual := d.queryCount(sql, args...); actual != expected {
		failf("%s returned %d, expected %d", sql, actual, expected)
	}
}

func (d *database) expectQueueLength(expected int) {
	if actual := must(harness.CountRows(d.ctx, d.conn, harness.QueueTable)); actual != expected {
		failf("the queue has %d rows, expected %d", actual, expected)
	}
}

func (d *database) drop() {
	panicOnError(d.conn.Close(d.ctx))
	waitUntil(d.ctx, func() { panicOnError(d.Drop(d.ctx)) }) // a replication slot may still be in use
}

// An outbox is a table that an application writes events to.
type outbox struct {
	table   string
	columns []string // topic, key, type and payload
}

var (
	sidepostOutbox = outbox{"sidepost.outbox", []string{"topic", "key", "type", "payload"}}
	debeziumOutbox = outbox{"public.outbox", []string{"aggregatetype", "aggregateid", "type", "payload"}}
)

// buildInsertSQL returns an INSERT that takes the parameters of workload.buildRow.
func (o outbox) buildInsertSQL() string {
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES ($1, $2, $3, $4)", o.table, strings.Join(o.columns, ", "))
}

func (w workload) buildRow(n int) []any {
	return []any{w.getTopic(n), w.getKey(n), eventType, w.buildPayload(n)}
}

// loadOutbox commits the whole workload, in order.
func (d *database) loadOutbox(o outbox, w workload) { d.loadTable(o.table, o.columns, w, w.buildRow) }

// loadTable copies one row per event, in transactions of 1,000 rows or 10 MB. It ends with a
// checkpoint, so that its writes are not flushed during the measurement.
func (d *database) loadTable(table string, columns []string, w workload, row func(int) []any) {
	batchSize := min(1000, 10_000_000/w.payloadBytes)
	for first := 0; first < w.eventCount; first += batchSize {
		must(d.conn.CopyFrom(d.ctx, strings.Split(table, "."), columns,
			pgx.CopyFromSlice(min(batchSize, w.eventCount-first),
				func(i int) ([]any, error) { return row(first + i), nil })))
	}
	d.exec("CHECKPOINT")
}
