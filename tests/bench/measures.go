package main

import (
	"fmt"
	"math"
	"time"

	"sidepost/tests/support/checker"
	"sidepost/tests/support/harness"
)

// A measure is a group of trials that --only can select.
type measure struct {
	name           string
	run            func(*benchmark)
	tier           tier
	runsEveryRound bool // otherwise only in the last round
	isThroughput   bool // --baseline can compare it
}

// A tier is the shortest kind of run that includes a measure.
type tier int

const (
	inQuickRun tier = iota
	inFullRun
	onRequest
)

var measures = []measure{
	{name: "relay", run: (*benchmark).runRelay, tier: inQuickRun, runsEveryRound: true, isThroughput: true},
	{name: "latency", run: (*benchmark).runLatency, tier: inQuickRun, runsEveryRound: true},
	{name: "inbox", run: (*benchmark).runInbox, tier: inQuickRun, runsEveryRound: true, isThroughput: true},
	{name: "end-to-end", run: (*benchmark).runEndToEnd, tier: inQuickRun, runsEveryRound: true, isThroughput: true},
	{name: "hot-key", run: (*benchmark).runHotKey, tier: inQuickRun, runsEveryRound: true, isThroughput: true},
	{name: "commit", run: (*benchmark).runCommit, tier: inQuickRun, runsEveryRound: true, isThroughput: true},
	{name: "idle", run: (*benchmark).runIdle, tier: inQuickRun},
	{name: "history", run: (*benchmark).runHistory, tier: inQuickRun, runsEveryRound: true, isThroughput: true},
	{name: "operator", run: (*benchmark).runOperator, tier: inFullRun},
	{name: "shapes", run: (*benchmark).runShapes, tier: inFullRun, isThroughput: true},
	{name: "clients", run: (*benchmark).runClients, tier: inFullRun, isThroughput: true},
	{name: "sweep", run: (*benchmark).runSweep, tier: onRequest},
}

// Backlogs are sized to take each system a few seconds; the rate is independent of the size.
func (b *benchmark) newRelayBacklog() workload { return newStandardWorkload(300_000) }
func (b *benchmark) newInboxBacklog() workload { return newStandardWorkload(b.scaleSize(120_000)) }
func (b *benchmark) newShortBacklog() workload { return newStandardWorkload(b.scaleSize(45_000)) }

var oneHandler = deployment{handlerCount: 1}

// withOutboxBacklog calls run with a database whose outbox contains w, and empty topics.
func (b *benchmark) withOutboxBacklog(w workload, run func(*database, *topics)) {
	db := b.newBacklogDatabase(w)
	defer db.drop()
	t := b.newTopics(w)
	defer t.drop()
	run(db, t)
}

// withKafkaBacklog calls run with topics that contain w.
func (b *benchmark) withKafkaBacklog(w workload, run func(*topics)) {
	filled := b.newTopics(w)
	defer filled.drop()
	filled.produceWorkload()
	run(filled)
}

func (b *benchmark) runRelayTrial(name string, w workload, d deployment) {
	b.runTrial(name, func(t trial) {
		b.withOutboxBacklog(w, func(db *database, topicSet *topics) {
			result, megabytes := b.measureRelay(db, topicSet, d)
			t.recordRateAndCPU(result)
			t.record("memory", megabytes)
		})
	})
}

func (b *benchmark) runStagedTrial(name string, w workload, d deployment, attach attachFunc) {
	b.runTrial(name, func(t trial) {
		b.withKafkaBacklog(w, func(topicSet *topics) {
			db := b.newMigratedDatabase()
			defer db.drop()
			t.recordStageRates(b.measureIntakeThenDispatch(db, topicSet, d, attach))
		})
	})
}

func (b *benchmark) runEndToEndTrial(name string, w workload, d deployment) {
	b.runTrial(name, func(t trial) {
		b.withOutboxBacklog(w, func(db *database, topicSet *topics) {
			result, _ := b.measureEndToEnd(db, topicSet, d)
			t.recordRate(result)
		})
	})
}

func (b *benchmark) runRelay() {
	b.runRelayTrial("relay/sidepost", b.newRelayBacklog(), deployment{})
	b.runPeerTrial("relay/debezium", func(t trial) {
		t.recordRateAndCPU(b.measureDebeziumDrain(throughputDebezium, b.newRelayBacklog(), b.direct))
	})
	b.runReferenceTrial("relay/bare", func(t trial) { t.recordRate(b.measureBareLoop(b.newRelayBacklog())) })
	b.runReferenceTrial("relay/lease-and-mark", func(t trial) {
		t.recordRate(b.measureLeaseAndMark(b.newShortBacklog()))
	})
	b.runPeerTrial("relay/debezium-defaults", func(t trial) {
		t.recordRateAndCPU(b.measureDebeziumDrain(defaultDebezium, b.newShortBacklog(), b.direct))
		t.record("memory", readPeakMegabytes(b.getConnectWorker(defaultDebezium).PID()))
	})
}

// measureDebeziumLatency records the minimum of each percentile over settings.
func (b *benchmark) measureDebeziumLatency(t trial, ratePerSecond int, settings ...debeziumTuning) {
	w, best50, best99 := b.newLatencyWorkload(ratePerSecond), math.Inf(1), math.Inf(1)
	for _, d := range settings {
		b.withDebezium(d, w, func(a application, topicSet *topics) {
			p50, p99 := a.measureLatencies(w, ratePerSecond, topicSet.startConsuming())
			best50, best99 = min(best50, p50), min(best99, p99)
		})
	}
	t.recordLatencies(best50, best99)
}

func (b *benchmark) runLatency() {
	for _, ratePerSecond := range []int{1000, 10} {
		w, name := b.newLatencyWorkload(ratePerSecond), fmt.Sprintf("latency/%d/", ratePerSecond)
		b.runTrial(name+"sidepost", func(t trial) {
			b.withSidepost(w, deployment{}, func(a application, topicSet *topics, _ service) {
				t.recordLatencies(a.measureLatencies(w, ratePerSecond, topicSet.startConsuming()))
			})
		})
		b.runPeerTrial(name+"debezium", func(t trial) {
			b.measureDebeziumLatency(t, ratePerSecond, latencyDebezium[ratePerSecond]...)
		})
	}
	if b.round == b.roundCount {
		b.runReferenceTrial("latency/1000/bare", func(t trial) {
			t.recordLatencies(b.measureDualWrite(b.newLatencyWorkload(1000), 1000))
		})
		b.runPeerTrial("latency/1000/debezium-defaults", func(t trial) {
			b.measureDebeziumLatency(t, 1000, defaultDebezium)
		})
	}
	b.runTrial("latency/handler", func(t trial) {
		w := b.newLatencyWorkload(1000)
		b.withSidepost(w, oneHandler, func(a application, _ *topics, s service) {
			arrivals := w.newChecker()
			defer b.attachGoStreams(s, []*checker.ArrivalChecker{arrivals})()
			t.recordLatencies(a.measureLatencies(w, 1000, func() *checker.ArrivalChecker {
				waitUntil(b.ctx, func() { panicOnError(arrivals.CheckArrivals()) })
				return arrivals
			}))
		})
	})
}

func (b *benchmark) runInbox() {
	b.runStagedTrial("queued/sidepost", b.newInboxBacklog(), oneHandler, b.attachGoStreams)
	b.runPeerTrial("queued/river", func(t trial) {
		t.record("dispatch", b.measureRiverQueuedToAck(queuedRiver, b.newShortBacklog()).getRate())
	})
	b.runReferenceTrial("queued/bare", func(t trial) { t.recordStageRates(b.measureBareInbox(b.newInboxBacklog())) })
	b.runKafkaToAckTrials("kafka-to-ack", b.newInboxBacklog(), oneHandler)
}

// runKafkaToAckTrials measures Kafka to acked. River gets a quarter of the events, so that both
// trials take a similar time.
func (b *benchmark) runKafkaToAckTrials(name string, w workload, d deployment) {
	b.runTrial(name+"/sidepost", func(t trial) {
		b.withKafkaBacklog(w, func(topicSet *topics) { t.recordRate(b.measureKafkaToAck(topicSet, d)) })
	})
	b.runPeerTrial(name+"/river", func(t trial) {
		b.withKafkaBacklog(w.withEventCount(w.eventCount/4), func(topicSet *topics) {
			t.recordRate(b.measureRiverKafkaToAck(consumingRiver, topicSet, d.handlerCount, b.getEndpoints(d)))
		})
	})
}

var formats = []string{"native", "cloudevents", "debezium", "cap", "ironalpine"}

func (b *benchmark) runEndToEnd() {
	for _, format := range formats {
		if b.baselineBinary != "" && format != "native" {
			continue
		}
		b.runEndToEndTrial("end-to-end/"+format, newStandardWorkload(b.scaleSize(75_000)),
			deployment{handlerCount: 1, format: format})
	}
}

func (b *benchmark) runHotKey() {
	w := newStandardWorkload(b.scaleSize(300_000))
	w.keyCount = 1
	b.runRelayTrial("hot-key/relay", w, deployment{})
	b.runTrial("hot-key/kafka-to-ack", func(t trial) {
		b.withKafkaBacklog(w.withEventCount(b.scaleSize(3000)), func(topicSet *topics) {
			t.recordRate(b.measureKafkaToAck(topicSet, oneHandler))
		})
	})
	b.runReferenceTrial("hot-key/bare", func(t trial) { t.recordRate(b.measureSerialAcks(b.scaleSize(3000))) })
}

func (b *benchmark) runCommit() {
	w := newStandardWorkload(b.scaleSize(12_000))
	plain := outbox{"public.plain", sidepostOutbox.columns}
	for _, variant := range []struct {
		name, publishSQL string
		outbox
	}{
		{"plain", plain.buildInsertSQL(), plain},
		{"insert", sidepostOutbox.buildInsertSQL(), sidepostOutbox},
		{"publish", publishFunctionSQL, sidepostOutbox},
	} {
		runTrial := b.runTrial
		if variant.table == plain.table {
			runTrial = b.runReferenceTrial
		}
		runTrial("commit/"+variant.name, func(t trial) {
			db := b.newMigratedDatabase()
			defer db.drop()
			db.exec(plainOutboxDDL)
			t.record("rate", application{database: db, publishSQL: variant.publishSQL}.measureCommitRate(w))
			db.expectCount(w.eventCount, "SELECT count(*) FROM "+variant.table)
		})
	}
	b.runTrial("commit/sidepost", func(t trial) {
		b.withSidepost(w, deployment{}, func(a application, topicSet *topics, _ service) {
			t.record("rate", a.measureCommitRate(w))
			topicSet.verifyRecords()
		})
	})
	b.runPeerTrial("commit/debezium", func(t trial) {
		b.withDebezium(throughputDebezium, w, func(a application, topicSet *topics) {
			t.record("rate", a.measureCommitRate(w))
			topicSet.verifyRecords()
		})
	})
}

// plainOutboxDDL creates a table with the columns and indexes of sidepost.outbox, and defaults
// instead of its triggers. Sidepost's own UUIDv7 function is private, so it defines an equivalent.
const plainOutboxDDL = `CREATE FUNCTION generate_uuid_v7() RETURNS uuid LANGUAGE sql
		RETURN encode(set_bit(set_bit(overlay(uuid_send(gen_random_uuid())
			PLACING substr(int8send((date_part('epoch', clock_timestamp()) * 1000)::bigint), 3) FROM 1),
			52, 1), 53, 1), 'hex')::uuid;
	CREATE TABLE plain (LIKE sidepost.outbox INCLUDING INDEXES);
	ALTER TABLE plain ALTER id SET DEFAULT generate_uuid_v7(), ALTER version SET DEFAULT 1,
		ALTER occurred_at SET DEFAULT now(), ALTER created_at SET DEFAULT now(),
		ALTER correlation_id SET DEFAULT lpad(pg_current_xact_id()::text, 36, '0'),
		ALTER tombstone SET DEFAULT false`

// runIdle measures a sidecar that holds the relay lease, consumes a topic and has a handler
// attached.
func (b *benchmark) runIdle() {
	b.runTrial("idle", func(t trial) {
		db := b.newMigratedDatabase()
		defer db.drop()
		db.exec("CREATE EXTENSION pg_stat_statements")
		db.exec("ALTER DATABASE " + db.Name + " SET pg_stat_statements.track = top")
		countQueries := func() int {
			return db.queryCount(`SELECT coalesce(sum(calls), 0) FROM pg_stat_statements
				WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())`)
		}
		w := newStandardWorkload(1)
		topicSet := b.newTopics(w)
		defer topicSet.drop()
		s := b.startService(db, w, oneHandler)
		defer s.stop()
		arrivals := w.newChecker()
		defer b.attachGoStreams(s, []*checker.ArrivalChecker{arrivals})()
		db.exec(publishFunctionSQL, w.buildRow(0)...)
		waitUntil(b.ctx, func() { panicOnError(arrivals.CheckArrivals()) })
		harness.Sleep(b.ctx, 2*time.Second)

		duration := time.Duration(b.scaleSize(15)) * time.Second
		initialCPUTime, initialQueryCount := readProcessTreeCPUTime(s[0].PID()), countQueries()
		harness.Sleep(b.ctx, duration)
		t.record("cpu", 100*(readProcessTreeCPUTime(s[0].PID())-initialCPUTime).Seconds()/duration.Seconds())
		t.record("queries", float64(countQueries()-initialQueryCount)/duration.Seconds())
		t.record("memory", s.readPeakMegabytes())
	})
}
