package chaos

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"sidepost/tests/support/harness"
)

const (
	publishSQL = `
SELECT sidepost.publish($1::text, $2::text, id => $3::uuid, key => $4::text, topic => $5::text,
                        headers => '{"origin": "chaos"}', deliver_at => $6::timestamptz)`
	insertSQL = `
INSERT INTO sidepost.outbox (type, payload, id, key, topic, headers, deliver_at)
VALUES ($1, $2, $3, $4, $5, '{"origin": "chaos"}', $6)`
	// The row lock on the account serializes a key's transactions, so `version` is their commit order.
	recordOrderedSQL = `
WITH account AS (
  INSERT INTO accounts VALUES ($3, 1)
  ON CONFLICT (key) DO UPDATE SET version = accounts.version + 1 RETURNING version)
INSERT INTO committed SELECT $1, $2, $3, version FROM account`
	recordUnorderedSQL = `INSERT INTO committed VALUES ($1, $2, $3, 0)`
)

type event struct {
	id, eventType, topic string
	key                  *string
	deliverAt            *time.Time
}

// writer is one connection of the application. It publishes with sidepost.publish and with INSERT.
type writer struct {
	run    *Run
	random *rand.Rand
	conn   *pgx.Conn
}

// writeEvents commits events at a mean of EventsPerSecond over all writers, catching up after an
// outage, until ctx is done or MaxEventCount is reached.
func (w *writer) writeEvents(ctx context.Context) {
	for ctx.Err() == nil && (w.run.MaxEventCount == 0 || w.run.committedCount.Load() < w.run.MaxEventCount) {
		if w.run.EventsPerSecond > 0 && float64(w.run.committedCount.Load()) > time.Since(w.run.startTime).Seconds()*w.run.EventsPerSecond {
			harness.Sleep(ctx, time.Duration(w.random.Int64N(int64(50*time.Millisecond))))
			continue
		}
		// ctx does not cancel a transaction, so that none commits after writeEvents has returned.
		if err := w.runTransaction(context.WithoutCancel(ctx)); err != nil {
			w.run.observations.logWriteError(err)
			w.disconnect()
			harness.Sleep(ctx, 200*time.Millisecond)
		}
	}
	w.disconnect()
}

func (w *writer) disconnect() {
	if w.conn != nil {
		_ = w.conn.Close(context.Background()) // the connection may have failed already
		w.conn = nil
	}
}

// drawOneIn returns true with probability 1/n.
func (w *writer) drawOneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *writer) runTransaction(ctx context.Context) (err error) {
	if w.conn == nil {
		if w.conn, err = pgx.Connect(ctx, w.run.Database.URL); err != nil {
			return err
		}
	}
	events := make([]event, 1+w.random.IntN(5))
	for i := range events {
		events[i] = w.generateEvent()
	}
	// Accounts are locked in one order, so that writers never deadlock.
	slices.SortStableFunc(events, func(a, b event) int {
		return cmp.Compare(*cmp.Or(a.key, new(string)), *cmp.Or(b.key, new(string)))
	})

	var batch pgx.Batch
	batch.Queue("BEGIN")
	for _, e := range events {
		w.queueEvent(&batch, e)
	}
	if w.drawOneIn(50) {
		batch.Queue("SAVEPOINT rolled_back")
		w.queueEvent(&batch, events[len(events)-1].withID(w.generateID()))
		batch.Queue("ROLLBACK TO rolled_back")
	}
	if w.drawOneIn(500) {
		// A slow commit: its deferred triggers have run, and later transactions commit first.
		batch.Queue("SET CONSTRAINTS ALL IMMEDIATE")
		batch.Queue("SELECT pg_sleep($1)", w.random.Float64()/2)
	}
	if w.drawOneIn(20) {
		batch.Queue("ROLLBACK")
		events = nil
	} else {
		batch.Queue("COMMIT")
	}
	if err := w.conn.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}
	w.run.committedCount.Add(int64(len(events)))
	w.run.observations.recordCommit(events)
	return nil
}

func (e event) withID(id string) event {
	e.id = id
	return e
}

func (w *writer) queueEvent(batch *pgx.Batch, e event) {
	row := []any{e.eventType, BuildPayload(e.id, e.eventType), e.id, e.key, e.topic, e.deliverAt}
	recordSQL := recordOrderedSQL
	if e.key == nil || e.deliverAt != nil {
		recordSQL = recordUnorderedSQL
	}
	if w.drawOneIn(2) {
		batch.Queue(recordSQL, e.id, e.eventType, e.key)
		batch.Queue(publishSQL, row...)
	} else { // an ORM's flush order: the event is inserted before the row lock is taken
		batch.Queue(insertSQL, row...)
		batch.Queue(recordSQL, e.id, e.eventType, e.key)
	}
}

func (w *writer) generateID() string {
	high, low := w.random.Uint64(), w.random.Uint64()
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x",
		high>>32, uint16(high>>16), uint16(high), low>>48, low&(1<<48-1))
}

func (w *writer) generateEvent() event {
	account := w.random.IntN(w.run.KeyCount)
	if w.drawOneIn(10) { // 10 hot keys get events at short intervals
		account %= 10
	}
	e := event{id: w.generateID(), eventType: depositedType, topic: w.run.topics[account%2]}
	if !w.drawOneIn(50) {
		e.key = new(fmt.Sprintf("account-%d", account))
	}
	if w.drawOneIn(100) {
		e.deliverAt = new(time.Now().Add(time.Duration(w.random.Int64N(int64(3 * time.Second)))))
	}
	switch {
	case w.drawOneIn(2000):
		e.eventType = poisonType
	case w.drawOneIn(3000) && e.topic == w.run.topics[1]:
		e.eventType = OversizedType
	case w.drawOneIn(8):
		e.eventType = withdrawnType
	}
	return e
}
