package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"sidepost/tests/support/harness"
)

// Used for every system under test. fsync and synchronous_commit keep their defaults.
var postgresSettings = []string{
	"wal_level=logical", "shared_buffers=1GB", "max_wal_size=16GB", "checkpoint_timeout=30min",
	"max_connections=200", "shared_preload_libraries=pg_stat_statements",
	"pg_stat_statements.track=none",
}

const brokerJVMOptions = "-Xms1g -Xmx1g -XX:+UseParallelGC"

// endpoints are the addresses through which a system under test reaches the two servers.
type endpoints struct{ postgres, kafka string } // host:port

// An environment is the private servers, and the state that trials share on them.
type environment struct {
	ctx       context.Context
	directory string
	binary    string // the Sidepost binary of the current trial

	serverURL       string
	postgresPID     int
	direct, delayed endpoints // delayed adds delayedRoundTrip

	templates         map[templateKey]*database
	workers           map[string]*harness.KafkaConnect // by JVM options
	retainedDatabases map[string]*database             // by binary
	cleanups          []func()
}

// Each binary migrates its own template, since their schemas may differ.
type templateKey struct {
	binary   string
	workload workload
}

const delayedRoundTrip = 2 * time.Millisecond

func (e *environment) start() {
	e.templates, e.workers = map[templateKey]*database{}, map[string]*harness.KafkaConnect{}
	e.retainedDatabases = map[string]*database{}
	postgres := e.startServer("postgres", postgresSettings...)
	e.serverURL, e.postgresPID = postgres.Endpoint, must(strconv.Atoi(readServerFile(postgres, "pid")))
	e.direct.postgres = (&harness.Database{URL: e.serverURL}).Address()

	// A broker advertises its address to clients, so the proxy needs a listener that advertises the
	// proxy's address. Port 0 means the listener's own port.
	e.delayed = endpoints{must(harness.AllocateAddress()), must(harness.AllocateAddress())}
	panicOnError(os.Setenv("KAFKA_JVM_OPTIONS", brokerJVMOptions))
	kafka := e.startServer("kafka", "--listener", "DELAYED:PLAINTEXT",
		"advertised.listeners=BROKERS://127.0.0.1:0,DELAYED://"+e.delayed.kafka,
		"log.segment.delete.delay.ms=100")
	e.direct.kafka = kafka.Endpoint
	_, delayedListener, _ := strings.Cut(readServerFile(kafka.GetBroker(1), "env"), "KAFKA_DELAYED=")
	for address, target := range map[string]string{e.delayed.postgres: e.direct.postgres,
		e.delayed.kafka: delayedListener} {
		proxy := must(harness.NewProxyAt(address, target))
		proxy.SetDelay(delayedRoundTrip / 2)
		e.addCleanup(proxy.Close)
	}
}

func (e *environment) startServer(kind string, arguments ...string) *harness.Server {
	server := must(harness.StartServer(e.ctx, kind, filepath.Join(e.directory, kind), arguments...))
	e.addCleanup(func() { panicOnError(server.RunAction(context.WithoutCancel(e.ctx), "destroy")) })
	return server
}

// readServerFile reads a file that scripts/server keeps in the server's directory.
func readServerFile(server *harness.Server, name string) string {
	return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(server.Directory, name)))))
}

func (e *environment) addCleanup(cleanup func()) { e.cleanups = append(e.cleanups, cleanup) }

func (e *environment) close() {
	for _, cleanup := range slices.Backward(e.cleanups) {
		if err := catchFailure(cleanup); err != nil {
			fmt.Fprintln(os.Stderr, "cleaning up:", err)
		}
	}
	e.cleanups = nil
}

// newCPUMeter returns a function that reads the CPU time of pid plus all Postgres processes.
func (e *environment) newCPUMeter(pid int) func() time.Duration {
	return func() time.Duration { return readProcessTreeCPUTime(pid) + readProcessTreeCPUTime(e.postgresPID) }
}

// describeMachine returns the hardware and the Postgres version.
func (e *environment) describeMachine() string {
	db := e.newDatabase()
	defer db.drop()
	return fmt.Sprintf("%d cores (%s), %.0f GB of memory, PostgreSQL %s", runtime.NumCPU(),
		readProcField("/proc/cpuinfo", "model name"), readProcBytes("/proc/meminfo", "MemTotal")/1e9,
		strings.Fields(db.conn.PgConn().ParameterStatus("server_version"))[0])
}

// warmUpBroker makes the broker's JIT compile the code for large batches and for single records, so
// that the first trial is not slowed by it.
func (e *environment) warmUpBroker() {
	t := e.newTopics(newStandardWorkload(600_000))
	t.produceWorkload()
	t.verifyRecords()
	t.drop()

	t = e.newTopics(newStandardWorkload(25_000))
	defer t.drop()
	waitForConsumer, p := t.startConsuming(), t.newProducer()
	for n := range t.eventCount {
		p.send(t.getTopic(n), newID(), t.getKey(n), t.buildPayload(n))
		panicOnError(p.client.Flush(e.ctx))
	}
	p.flushAndClose()
	waitForConsumer()
}
