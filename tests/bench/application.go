package main

import (
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"

	"sidepost/tests/support/checker"
	"sidepost/tests/support/harness"
)

// An application commits a workload, one event per transaction. keyCount must be a multiple of the
// client count, so that each key has one client and its events commit in index order.
type application struct {
	*database
	publishSQL  string      // takes the parameters of workload.buildRow
	afterCommit func(n int) // may be nil
}

const (
	throughputClientCount = 16
	latencyClientCount    = 4
	warmUpEventCount      = 10 // sent 1 s before a latency measurement, and excluded from it
)

func (a application) runClients(clientCount int, run func(client int, conn *pgx.Conn)) time.Duration {
	conns := make([]*pgx.Conn, clientCount)
	for i := range conns {
		conns[i] = a.connect()
		defer conns[i].Close(a.ctx)
	}
	start := time.Now()
	runInParallel(clientCount, func(client int) { run(client, conns[client]) })
	return time.Since(start)
}

// measureCommitRate runs BEGIN, an UPDATE, the event and COMMIT as four round trips, without a rate
// limit, and returns commits per second.
func (a application) measureCommitRate(w workload) float64 {
	a.exec("CREATE TABLE orders (id int PRIMARY KEY, version int NOT NULL)")
	a.exec("INSERT INTO orders SELECT id, 0 FROM generate_series(0, $1 - 1) id", w.keyCount)
	a.exec("ANALYZE orders")
	elapsed := a.runClients(throughputClientCount, func(client int, conn *pgx.Conn) {
		for n := client; n < w.eventCount; n += throughputClientCount {
			must(conn.Exec(a.ctx, "BEGIN"))
			must(conn.Exec(a.ctx, "UPDATE orders SET version = version + 1 WHERE id = $1", n%w.keyCount))
			must(conn.Exec(a.ctx, a.publishSQL, w.buildRow(n)...))
			must(conn.Exec(a.ctx, "COMMIT"))
		}
	})
	a.expectCount(w.eventCount, "SELECT sum(version) FROM orders")
	return float64(w.eventCount) / elapsed.Seconds()
}

// measureLatencies commits at seeded random times, so that no poller synchronizes with them. It
// measures milliseconds from sending each COMMIT to the event's arrival.
func (a application) measureLatencies(
	w workload, ratePerSecond int, waitForArrivals func() *checker.ArrivalChecker,
) (p50, p99 float64) {
	sendOffsets, random := make([]time.Duration, w.eventCount), rand.New(rand.NewPCG(1, 2))
	for n, offset := warmUpEventCount, time.Second; n < w.eventCount; n++ {
		offset += time.Duration(random.ExpFloat64() / float64(ratePerSecond) * float64(time.Second))
		sendOffsets[n] = offset
	}
	commitTimes := make([]time.Time, w.eventCount)
	a.runClients(latencyClientCount, func(client int, conn *pgx.Conn) {
		start := time.Now()
		for n := client; n < w.eventCount; n += latencyClientCount {
			harness.Sleep(a.ctx, sendOffsets[n]-time.Since(start))
			var batch pgx.Batch
			batch.Queue("BEGIN")
			batch.Queue(a.publishSQL, w.buildRow(n)...)
			panicOnError(conn.SendBatch(a.ctx, &batch).Close())
			commitTimes[n] = time.Now()
			must(conn.Exec(a.ctx, "COMMIT"))
			if a.afterCommit != nil {
				a.afterCommit(n)
			}
		}
	})
	var latencies []float64
	for n, arrivalTime := range waitForArrivals().GetArrivalTimes()[warmUpEventCount:] {
		latencies = append(latencies, toMilliseconds(arrivalTime.Sub(commitTimes[warmUpEventCount+n])))
	}
	return computePercentile(latencies, 0.5), computePercentile(latencies, 0.99)
}
