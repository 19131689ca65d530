package main

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"sidepost/tests/support/checker"
	"sidepost/tests/support/harness"
)

// A deployment is how a trial configures Sidepost. All other settings keep their defaults.
type deployment struct {
	handlerCount    int // each receives every event
	replicaCount    int // 0 means 1
	format          string
	callbackAddress string // host:port
	isDelayed       bool
	retention       string // YAML
	replayedCount   int    // deliveries to expect beyond the workload's
}

func getHandlerName(i int) string { return "handler-" + strconv.Itoa(i) }

const callbackConcurrency = 64

func (e *environment) getEndpoints(d deployment) endpoints {
	if d.isDelayed {
		return e.delayed
	}
	return e.direct
}

func (e *environment) buildTopology(db *database, w workload, d deployment) string {
	endpoints := e.getEndpoints(d)
	var yaml strings.Builder
	fmt.Fprintf(&yaml, "service: bench\npostgres: {url: %q}\nkafka: {brokers: %q, group: %s}\npublish: {%s: bench.0}\n",
		db.BuildProxiedURL(endpoints.postgres), endpoints.kafka, harness.GenerateUniqueName("bench"), eventType)
	if d.format != "" {
		fmt.Fprintf(&yaml, "topics: {%s: {format: %s}}\n", w.getTopic(0), d.format)
	}
	if d.retention != "" {
		fmt.Fprintf(&yaml, "retention: %s\n", d.retention)
	}
	if d.handlerCount > 0 {
		yaml.WriteString("handlers:\n")
	}
	for i := range d.handlerCount {
		fmt.Fprintf(&yaml, "  %s:\n    topics: [%s]\n", getHandlerName(i), strings.Join(w.listTopics(), ", "))
		if d.callbackAddress != "" {
			fmt.Fprintf(&yaml, "    callback: %s\n    concurrency: %d\n", d.callbackAddress, callbackConcurrency)
		}
	}
	return yaml.String()
}

func (e *environment) newSidecar(db *database, w workload, d deployment) *harness.Sidecar {
	return must(harness.NewSidecar(e.binary, e.directory, harness.GenerateUniqueName("sidecar"),
		e.buildTopology(db, w, d)))
}

// runCommand runs a Sidepost command against db.
func (e *environment) runCommand(db *database, args ...string) string {
	return must(e.newSidecar(db, workload{}, deployment{}).RunCommand(e.ctx, args...))
}

// newMigratedDatabase returns a new database with the current binary's schema.
func (e *environment) newMigratedDatabase() *database {
	db := e.newDatabase()
	e.runCommand(db, "migrate")
	return db
}

// newBacklogDatabase returns a new database whose outbox contains w, unsent. Loading is several
// times slower than relaying, so each workload is loaded once into a template.
func (e *environment) newBacklogDatabase(w workload) *database {
	key := templateKey{e.binary, w}
	if e.templates[key] == nil {
		db := e.newMigratedDatabase()
		db.loadOutbox(sidepostOutbox, w)
		panicOnError(db.conn.Close(e.ctx))
		e.templates[key] = db
	}
	return e.copyDatabase(e.templates[key])
}

// A service is the running replicas of a deployment.
type service []*harness.Sidecar

func (e *environment) startService(db *database, w workload, d deployment) (s service) {
	topology := e.buildTopology(db, w, d)
	for range max(d.replicaCount, 1) {
		sidecar := must(harness.NewSidecar(e.binary, e.directory, harness.GenerateUniqueName("sidecar"), topology))
		panicOnError(sidecar.Start())
		e.addCleanup(sidecar.Kill)
		s = append(s, sidecar)
	}
	for _, sidecar := range s {
		panicOnError(sidecar.WaitUntilReady(e.ctx))
	}
	return s
}

func (s service) stop() { runInParallel(len(s), func(i int) { panicOnError(s[i].Stop()) }) }

// sumMetric sums a metric over its labels and the replicas.
func (s service) sumMetric(name string) (sum int) {
	for _, sidecar := range s {
		panicOnError(sidecar.GetCrashError())
		response := must(http.Get("http://" + sidecar.HTTPAddress + "/metrics"))
		lines := bufio.NewScanner(response.Body)
		for lines.Scan() {
			if line := lines.Text(); strings.HasPrefix(line, name) {
				sum += int(must(strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)))
			}
		}
		panicOnError(errors.Join(lines.Err(), response.Body.Close()))
	}
	return sum
}

// Both count only what Postgres has committed.
func (s service) countStored() int    { return s.sumMetric("sidepost_received_total") }
func (s service) countProcessed() int { return s.sumMetric("sidepost_processed_total") }

func (s service) readPeakMegabytes() float64 { return readPeakMegabytes(s[0].PID()) }

// measureRelay drains the outbox of db into empty topics.
func (e *environment) measureRelay(db *database, t *topics, d deployment) (result measurement, megabytes float64) {
	d.handlerCount = 0
	sidecar := e.newSidecar(db, t.workload, d)
	panicOnError(sidecar.Start()) // no WaitUntilReady: the relay may start before /readyz returns 200
	defer service{sidecar}.stop()
	result = drain{
		eventCount: t.eventCount, countCompleted: t.countRecords, readCPUTime: e.newCPUMeter(sidecar.PID()),
	}.measure(e.ctx)
	t.verifyRecords()
	return result, readPeakMegabytes(sidecar.PID())
}

// measureIntakeThenDispatch waits until intake has stored all of t, then attaches the handlers.
func (e *environment) measureIntakeThenDispatch(
	db *database, t *topics, d deployment, attach attachFunc,
) (intake, dispatch measurement) {
	s := e.startService(db, t.workload, d)
	defer s.stop()
	intake = drain{eventCount: t.eventCount, countCompleted: s.countStored}.measure(e.ctx)
	db.exec("CHECKPOINT")
	return intake, s.measureHandlers(db, t.workload, d, attach, startImmediately)
}

// measureKafkaToAck runs intake and dispatch concurrently on the records of t.
func (e *environment) measureKafkaToAck(t *topics, d deployment) measurement {
	db := e.newMigratedDatabase()
	defer db.drop()
	s := e.startService(db, t.workload, d)
	defer s.stop()
	attach := e.attachGoStreams
	if d.callbackAddress != "" {
		attach = newCallbackAttachFunc(d.callbackAddress)
	}
	return s.measureHandlers(db, t.workload, d, attach, func() bool { return s.countStored() > 0 })
}

// measureHandlers attaches the handlers, and times them until the last outcome is committed.
func (s service) measureHandlers(
	db *database, w workload, d deployment, attach attachFunc, hasStarted func() bool,
) measurement {
	checkers := make([]*checker.ArrivalChecker, d.handlerCount)
	for i := range checkers {
		checkers[i] = w.newChecker()
	}
	detach := sync.OnceFunc(attach(s, checkers))
	defer detach()
	result := drain{
		eventCount: w.eventCount*d.handlerCount + d.replayedCount, hasStarted: hasStarted, countCompleted: s.countProcessed,
	}.measure(db.ctx)
	detach()
	db.expectQueueLength(0)
	for _, arrivals := range checkers {
		panicOnError(arrivals.CheckArrivals())
	}
	return result
}

// measureEndToEnd times a backlog from the outbox to the handlers. The outbox stays paused while
// the replicas rebalance partitions and shards.
func (e *environment) measureEndToEnd(db *database, t *topics, d deployment) (result measurement, megabytes float64) {
	e.runCommand(db, "pause", "--outbox")
	s := e.startService(db, t.workload, d)
	defer s.stop()
	resume := func(s service, checkers []*checker.ArrivalChecker) func() {
		detach := e.attachGoStreams(s, checkers)
		harness.Sleep(e.ctx, 500*time.Millisecond+time.Duration(len(s)-1)*4*time.Second)
		e.runCommand(db, "resume", "--outbox")
		return detach
	}
	return s.measureHandlers(db, t.workload, d, resume, func() bool { return t.countRecords() > 0 }),
		s.readPeakMegabytes()
}

// publishFunctionSQL omits the default topic, so that the route selects it, as in most
// applications.
const publishFunctionSQL = "SELECT sidepost.publish($3::text, $4::text, key => $2::text, " +
	"topic => nullif($1::text, 'bench.0'))"

// withSidepost runs an application beside a sidecar that is already relaying.
func (e *environment) withSidepost(w workload, d deployment, run func(application, *topics, service)) {
	db := e.newMigratedDatabase()
	defer db.drop()
	t := e.newTopics(w)
	defer t.drop()
	s := e.startService(db, w, d)
	defer s.stop()
	waitUntil(e.ctx, func() {
		if s.sumMetric("sidepost_relay_active") == 0 {
			failf("sidepost_relay_active is 0 on every replica")
		}
	})
	run(application{database: db, publishSQL: publishFunctionSQL}, t, s)
}
