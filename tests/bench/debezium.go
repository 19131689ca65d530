package main

import (
	"maps"
	"net"
	"os"
	"strconv"

	"sidepost/tests/support/harness"
)

// debeziumTuning configures Debezium's outbox router. The zero value selects its defaults.
type debeziumTuning struct {
	jvmOptions         string
	batchSize          int // max.batch.size; max.queue.size is max(8192, 4 * batchSize)
	pollMillis         int
	dispatchMillis     int // poll.dispatch.interval.ms
	producerBatchBytes int
	lingerMillis       int
}

const tunedJVMOptions = "-Xms2g -Xmx2g -XX:+UseParallelGC"

// The best settings found by `scripts/bench --only sweep`.
var (
	defaultDebezium    = debeziumTuning{}
	throughputDebezium = debeziumTuning{tunedJVMOptions, 8192, 5, 0, 512 << 10, 5}
	// By events per second. At 1,000, batchSize 1 has the best p50, and 2048 the best p99.
	latencyDebezium = map[int][]debeziumTuning{
		10:   {{tunedJVMOptions, 1, 1, 0, 16 << 10, 0}},
		1000: {{tunedJVMOptions, 1, 1, 0, 16 << 10, 0}, {tunedJVMOptions, 2048, 1, 0, 16 << 10, 0}},
	}
)

func (d debeziumTuning) withJVMOptions(jvmOptions string) debeziumTuning {
	d.jvmOptions = jvmOptions
	return d
}

func (d debeziumTuning) buildSettings() map[string]string {
	if d == defaultDebezium {
		return nil
	}
	const stringConverter = "org.apache.kafka.connect.storage.StringConverter"
	return map[string]string{
		"key.converter":                stringConverter,
		"value.converter":              stringConverter,
		"header.converter":             stringConverter,
		"extended.headers.enabled":     "false",
		"tombstones.on.delete":         "false",
		"statistics.metrics.enabled":   "false",
		"poll.dispatch.interval.ms":    strconv.Itoa(d.dispatchMillis),
		"max.batch.size":               strconv.Itoa(d.batchSize),
		"max.queue.size":               strconv.Itoa(max(8192, 4*d.batchSize)),
		"max.queue.size.in.bytes":      strconv.Itoa(256 << 20),
		"poll.interval.ms":             strconv.Itoa(d.pollMillis),
		"producer.override.batch.size": strconv.Itoa(d.producerBatchBytes),
		"producer.override.linger.ms":  strconv.Itoa(d.lingerMillis),
		// Every partition in use reserves a whole batch.
		"producer.override.buffer.memory": strconv.Itoa(256 << 20),
	}
}

// getConnectWorker returns the warmed-up worker for d.jvmOptions. It runs until the environment
// closes.
func (e *environment) getConnectWorker(d debeziumTuning) *harness.KafkaConnect {
	if e.workers[d.jvmOptions] == nil {
		worker := must(harness.StartKafkaConnect(e.ctx, must(os.MkdirTemp(e.directory, "connect")),
			e.direct.kafka, d.jvmOptions))
		e.addCleanup(worker.Kill)
		e.workers[d.jvmOptions] = worker
		if d == defaultDebezium {
			e.measureDebeziumDrain(d, newStandardWorkload(100_000), e.direct)
		} else {
			for range 3 { // JIT compilation halves the CPU per event over the first million events
				e.measureDebeziumDrain(throughputDebezium.withJVMOptions(d.jvmOptions), newStandardWorkload(300_000),
					e.direct)
			}
		}
	}
	return e.workers[d.jvmOptions]
}

// A connector streams from its own database.
type connector struct {
	*database
	worker *harness.KafkaConnect
}

const countActiveSlotsSQL = "SELECT count(*) FROM pg_replication_slots WHERE slot_name = current_database() AND active"

func (e *environment) newConnector(d debeziumTuning, endpoints endpoints) connector {
	c := connector{worker: e.getConnectWorker(d), database: e.newDatabase()}
	c.exec(harness.DebeziumOutboxDDL)
	config := harness.BuildOutboxConnectorConfig(c.Database)
	config["database.hostname"], config["database.port"], _ = net.SplitHostPort(endpoints.postgres)
	config["producer.override.bootstrap.servers"] = endpoints.kafka
	config["producer.override.acks"] = "all"
	config["publication.autocreate.mode"] = "filtered"
	config["transforms.outbox.route.topic.replacement"] = "${routedByValue}"
	maps.Copy(config, d.buildSettings())

	// Stream one event first, so that a stopped connector has a stored offset to resume from.
	warmUpTopics := e.newTopics(workload{eventCount: 1, payloadBytes: 256, topicCount: 1, topicPrefix: "warmup"})
	defer warmUpTopics.drop()
	c.callAPI("PUT", "/config", config)
	waitUntil(c.ctx, func() { c.expectCount(1, "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'") })
	c.exec(debeziumOutbox.buildInsertSQL(), warmUpTopics.buildRow(0)...)
	warmUpTopics.verifyRecords()
	return c
}

func (c connector) callAPI(method, path string, body map[string]string) {
	panicOnError(c.worker.CallAPI(c.ctx, method, "/connectors/"+c.Name+path, body))
}

func (c connector) stop() {
	c.callAPI("PUT", "/stop", nil)
	waitUntil(c.ctx, func() { c.expectCount(0, countActiveSlotsSQL) })
}

func (c connector) drop() {
	c.callAPI("DELETE", "", nil)
	c.database.drop()
}

// measureDebeziumDrain times a backlog that accumulated while the connector was stopped.
func (e *environment) measureDebeziumDrain(d debeziumTuning, w workload, endpoints endpoints) measurement {
	c := e.newConnector(d, endpoints)
	defer c.drop()
	c.stop()
	t := e.newTopics(w)
	defer t.drop()
	c.loadOutbox(debeziumOutbox, w)
	c.callAPI("PUT", "/resume", nil)
	result := drain{
		eventCount: w.eventCount, countCompleted: t.countRecords, readCPUTime: e.newCPUMeter(c.worker.PID()),
	}.measure(e.ctx)
	t.verifyRecords()
	return result
}

// withDebezium runs an application beside a streaming connector.
func (e *environment) withDebezium(d debeziumTuning, w workload, run func(application, *topics)) {
	c := e.newConnector(d, e.direct)
	defer c.drop()
	t := e.newTopics(w)
	defer t.drop()
	run(application{database: c.database, publishSQL: debeziumOutbox.buildInsertSQL()}, t)
}
