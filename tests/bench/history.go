package main

import "sidepost/tests/support/harness"

func (b *benchmark) getRetainedRowCount() int {
	if b.quick {
		return 1_000_000
	}
	return 10_000_000
}

// getRetainedDatabase returns a database with getRetainedRowCount() finished events in the outbox
// and in the inbox. It is built once per binary, and every trial on it adds rows.
func (b *benchmark) getRetainedDatabase() *database {
	if b.retainedDatabases[b.binary] == nil {
		db := b.newMigratedDatabase()
		panicOnError(harness.PreloadRetainedRows(b.ctx, db.URL, "bench.0", b.getRetainedRowCount()))
		b.retainedDatabases[b.binary] = db
	}
	return b.retainedDatabases[b.binary]
}

// measureStages measures relay, intake and dispatch in sequence, on a new backlog.
func (b *benchmark) measureStages(t trial, db *database) {
	w := b.newInboxBacklog()
	db.loadOutbox(sidepostOutbox, w)
	topicSet := b.newTopics(w)
	defer topicSet.drop()
	relayed, _ := b.measureRelay(db, topicSet, deployment{})
	t.record("relay", relayed.getRate())
	t.recordStageRates(b.measureIntakeThenDispatch(db, topicSet, oneHandler, b.attachGoStreams))
}

func (b *benchmark) runHistory() {
	b.runTrial("history/retained", func(t trial) {
		db := b.getRetainedDatabase()
		defer b.runCommand(db, "retire", getHandlerName(0)) // otherwise the next relay trial also runs intake
		b.measureStages(t, db)
	})
	b.runTrial("history/fresh", func(t trial) {
		db := b.newMigratedDatabase()
		defer db.drop()
		b.measureStages(t, db)
	})
	b.runTrial("history/snapshot", func(t trial) {
		db := b.newMigratedDatabase()
		defer db.drop()
		reader := b.openDatabase(db.Database)
		defer reader.conn.Close(b.ctx)
		reader.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()")
		b.measureStages(t, db)
	})
}
