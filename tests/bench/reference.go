package main

import (
	"encoding/binary"
	"slices"
	"time"

	"sidepost/tests/support/harness"
)

// Reference trials: upper bounds without Sidepost, and a conventional polling outbox.

const referenceBatchSize = 1000

var bareOutbox = outbox{"public.outbox", sidepostOutbox.columns}

// measureBareLoop reads one table in position order and produces it. It has no commit log, stored
// cursor, lease or limit on batches in flight, and would skip late commits.
func (e *environment) measureBareLoop(w workload) measurement {
	db := e.newDatabase()
	defer db.drop()
	db.exec(`CREATE TABLE outbox (position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
		id uuid NOT NULL DEFAULT gen_random_uuid(), topic text, key text, type text, payload text)`)
	db.loadOutbox(bareOutbox, w)
	db.exec("ANALYZE outbox")
	t := e.newTopics(w)
	defer t.drop()
	waitForProducer := runInBackground(func() {
		p := t.newProducer()
		defer p.flushAndClose()
		for position := int64(0); position < int64(w.eventCount); {
			rows := must(db.conn.Query(e.ctx, `SELECT position, topic, id, key, payload FROM outbox
				WHERE position > $1 ORDER BY position LIMIT $2`, position, referenceBatchSize))
			for rows.Next() {
				row := rows.RawValues()
				position = int64(binary.BigEndian.Uint64(row[0]))
				p.send(string(row[1]), row[2], slices.Clone(row[3]), slices.Clone(row[4]))
			}
			panicOnError(rows.Err())
		}
	})
	defer waitForProducer()
	result := drain{eventCount: w.eventCount, countCompleted: t.countRecords}.measure(e.ctx)
	t.verifyRecords()
	return result
}

// measureDualWrite gives a lower bound on relay latency: the application produces each record
// itself, as soon as COMMIT returns.
func (e *environment) measureDualWrite(w workload, ratePerSecond int) (p50, p99 float64) {
	db := e.newDatabase()
	defer db.drop()
	db.exec(harness.DebeziumOutboxDDL)
	t := e.newTopics(w)
	defer t.drop()
	p := t.newProducer()
	defer p.flushAndClose()
	send := func(n int) { p.send(w.getTopic(n), newID(), w.getKey(n), w.buildPayload(n)) }
	return application{db, debeziumOutbox.buildInsertSQL(), send}.measureLatencies(w, ratePerSecond, t.startConsuming())
}

// measureLeaseAndMark runs the SQL of a conventional polling outbox, and produces nothing: lease a
// batch, read it, and mark it processed, on a table with five indexes.
func (e *environment) measureLeaseAndMark(w workload) measurement {
	db := e.newDatabase()
	defer db.drop()
	db.exec(`CREATE TABLE outbox (position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
			id uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(), topic text, key text, type text, payload text,
			correlation_id text DEFAULT gen_random_uuid(), leased_until timestamptz, processed_at timestamptz);
		CREATE INDEX ON outbox (position) WHERE processed_at IS NULL;
		CREATE INDEX ON outbox (key);
		CREATE INDEX ON outbox (correlation_id)`)
	db.loadOutbox(bareOutbox, w)
	db.exec("ANALYZE outbox")
	arrivals, start := w.newUnorderedChecker(), time.Now()
	for range (w.eventCount + referenceBatchSize - 1) / referenceBatchSize {
		rows := must(db.conn.Query(e.ctx, `UPDATE outbox SET leased_until = now() + interval '30 s'
			WHERE position = ANY (ARRAY(
				SELECT position FROM outbox
				WHERE processed_at IS NULL AND (leased_until IS NULL OR leased_until < now())
				ORDER BY position LIMIT $1 FOR UPDATE SKIP LOCKED))
			RETURNING position, topic, id, key, payload`, referenceBatchSize))
		var leased []int64
		for rows.Next() {
			row := rows.RawValues()
			leased = append(leased, int64(binary.BigEndian.Uint64(row[0])))
			arrivals.RecordArrival(parseEventIndex(row[4]), start)
		}
		panicOnError(rows.Err())
		db.exec("UPDATE outbox SET processed_at = now(), leased_until = NULL WHERE position = ANY ($1)", leased)
	}
	elapsed := time.Since(start)
	panicOnError(arrivals.CheckArrivals())
	return measurement{eventCount: w.eventCount, elapsed: elapsed}
}

// measureBareInbox runs the minimal SQL of a searchable inbox, without Kafka or a handler: insert
// with deduplication and a queue row, then read each batch and ack it with a DELETE.
func (e *environment) measureBareInbox(w workload) (insert, ack measurement) {
	db := e.newDatabase()
	defer db.drop()
	db.exec(`CREATE TABLE inbox (id uuid PRIMARY KEY, key bytea, correlation_id uuid, payload bytea);
		CREATE INDEX ON inbox (key);
		CREATE INDEX ON inbox (correlation_id);
		CREATE TABLE queue (position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id uuid NOT NULL);
		SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off`)
	insert.eventCount, ack.eventCount = w.eventCount, w.eventCount
	for first := 0; first < w.eventCount; first += referenceBatchSize {
		var ids [][16]byte
		var keys, payloads [][]byte
		for n := first; n < min(first+referenceBatchSize, w.eventCount); n++ {
			ids, keys, payloads = append(ids, [16]byte(newID())), append(keys, w.getKey(n)),
				append(payloads, w.buildPayload(n))
		}
		start := time.Now()
		db.exec(`WITH stored AS (
				INSERT INTO inbox SELECT id, key, id, payload
				FROM unnest($1::uuid[], $2::bytea[], $3::bytea[]) batch (id, key, payload)
				ON CONFLICT DO NOTHING RETURNING id)
			INSERT INTO queue (id) SELECT id FROM stored`, ids, keys, payloads)
		insert.elapsed += time.Since(start)
	}
	arrivals, start := w.newChecker(), time.Now()
	for first := 0; first < w.eventCount; first += referenceBatchSize {
		rows := must(db.conn.Query(e.ctx, `SELECT key, payload FROM queue JOIN inbox USING (id)
			WHERE position > $1 ORDER BY position LIMIT $2`, first, referenceBatchSize))
		for rows.Next() {
			arrivals.RecordArrival(parseEventIndex(rows.RawValues()[1]), start)
		}
		panicOnError(rows.Err())
		db.exec("DELETE FROM queue WHERE position > $1 AND position <= $2", first, first+referenceBatchSize)
	}
	ack.elapsed = time.Since(start)
	panicOnError(arrivals.CheckArrivals())
	return insert, ack
}

// measureSerialAcks deletes one queue row per durable transaction, which is the minimum work
// between two deliveries of one key.
func (e *environment) measureSerialAcks(eventCount int) measurement {
	db := e.newDatabase()
	defer db.drop()
	db.exec("CREATE TABLE queue (position bigint PRIMARY KEY)")
	db.exec("INSERT INTO queue SELECT generate_series(1, $1::int)", eventCount)
	start := time.Now()
	for n := range eventCount {
		db.exec("DELETE FROM queue WHERE position = $1", n+1)
	}
	elapsed := time.Since(start)
	db.expectCount(0, "SELECT count(*) FROM queue")
	return measurement{eventCount: eventCount, elapsed: elapsed}
}
