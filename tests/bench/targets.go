package main

import "fmt"

// A row compares one of Sidepost's figures with another figure, a target, or both.
type row struct {
	measure, unit           string
	sidepostFigure          string
	otherLabel, otherFigure string
	target                  target
}

// A target bounds Sidepost's figure or, if isRelative, its ratio to the other figure.
type target struct {
	bound                    float64
	isUpperBound, isRelative bool
}

var noTarget = target{}

func atLeast(bound float64) target      { return target{bound: bound} }
func atMost(bound float64) target       { return target{bound: bound, isUpperBound: true} }
func atLeastTimes(bound float64) target { return target{bound: bound, isRelative: true} }
func atMostTimes(bound float64) target {
	return target{bound: bound, isUpperBound: true, isRelative: true}
}

// A section is a table of the report, and a marked block of docs/performance.md.
type section struct {
	name string
	rows []row
}

const (
	eventsPerSecond      = "events/s"
	tunedDebeziumLabel   = "Debezium, tuned"
	defaultDebeziumLabel = "Debezium, defaults"
)

func listSections() []section {
	return []section{
		{"Relay", relayRows},
		{"Latency", buildLatencyRows()},
		{"Inbox", inboxRows},
		{"Commit rate", commitRows},
		{"Idle", idleRows},
		{"History", buildHistoryRows()},
		{"Operations", buildOperatorRows()},
		{"Shapes", buildShapeRows()},
		{"Formats", buildFormatRows()},
		{"Clients", clientRows},
	}
}

var relayRows = []row{
	{"Backlog drain", eventsPerSecond, "relay/sidepost/rate", tunedDebeziumLabel, "relay/debezium/rate",
		atLeastTimes(3)},
	{"Backlog drain", eventsPerSecond, "relay/sidepost/rate", defaultDebeziumLabel,
		"relay/debezium-defaults/rate", noTarget},
	{"Backlog drain", eventsPerSecond, "relay/sidepost/rate", "bare loop", "relay/bare/rate",
		atLeastTimes(0.7)},
	{"Backlog drain", eventsPerSecond, "relay/sidepost/rate", "lease and mark",
		"relay/lease-and-mark/rate", atLeastTimes(5)},
	{"Backlog drain, one key", eventsPerSecond, "hot-key/relay/rate", "10,000 keys",
		"relay/sidepost/rate", atLeastTimes(0.7)},
	{"CPU per event, with Postgres", "µs", "relay/sidepost/cpu", tunedDebeziumLabel, "relay/debezium/cpu",
		atMostTimes(1.0 / 3)},
	{"CPU per event, with Postgres", "µs", "relay/sidepost/cpu", defaultDebeziumLabel,
		"relay/debezium-defaults/cpu", noTarget},
	{"Peak memory", "MB", "relay/sidepost/memory", defaultDebeziumLabel, "relay/debezium-defaults/memory",
		atMostTimes(0.1)},
}

func buildLatencyRows() (rows []row) {
	for _, load := range []struct{ label, name string }{{"10/s", "latency/10/"}, {"1,000/s", "latency/1000/"}} {
		for _, p := range []string{"p50", "p99"} {
			rows = append(rows, row{"Commit to Kafka consumer at " + load.label + ", " + p, "ms",
				load.name + "sidepost/" + p, tunedDebeziumLabel, load.name + "debezium/" + p, atMostTimes(0.5)})
		}
	}
	return append(rows,
		row{"Commit to Kafka consumer at 1,000/s, p50", "ms", "latency/1000/sidepost/p50", defaultDebeziumLabel,
			"latency/1000/debezium-defaults/p50", noTarget},
		row{"Commit to Kafka consumer at 1,000/s, p50", "ms", "latency/1000/sidepost/p50", "no relay",
			"latency/1000/bare/p50", noTarget},
		row{"Commit to handler at 1,000/s, p50", "ms", "latency/handler/p50", "", "", noTarget},
		row{"Commit to handler at 1,000/s, p99", "ms", "latency/handler/p99", "", "", atMost(10)})
}

var inboxRows = []row{
	{"Queued to acked", eventsPerSecond, "queued/sidepost/dispatch", "River",
		"queued/river/dispatch", atLeastTimes(3)},
	{"Queued to acked", eventsPerSecond, "queued/sidepost/dispatch", "bare SQL",
		"queued/bare/dispatch", noTarget},
	{"Kafka to queued", eventsPerSecond, "queued/sidepost/intake", "bare SQL", "queued/bare/intake", noTarget},
	{"Kafka to acked", eventsPerSecond, "kafka-to-ack/sidepost/rate", "River", "kafka-to-ack/river/rate",
		atLeastTimes(3)},
	{"Kafka to acked, one key", eventsPerSecond, "hot-key/kafka-to-ack/rate", "bare SQL", "hot-key/bare/rate",
		atLeast(1500)},
}

var commitRows = []row{
	{"`publish`, no relay", "commits/s", "commit/publish/rate", "plain table", "commit/plain/rate",
		atLeastTimes(0.85)},
	{"`INSERT`, no relay", "commits/s", "commit/insert/rate", "plain table", "commit/plain/rate",
		atLeastTimes(0.85)},
	{"`publish`, each relay running", "commits/s", "commit/sidepost/rate", tunedDebeziumLabel,
		"commit/debezium/rate", noTarget},
}

var idleRows = []row{
	{"CPU", "% of a core", "idle/cpu", "", "", atMost(0.5)},
	{"Queries", "per second", "idle/queries", "", "", atMost(10)},
	{"Memory", "MB", "idle/memory", "", "", atMost(40)},
}

func buildHistoryRows() (rows []row) {
	for _, scenario := range []struct{ label, name string }{{"Retained rows", "retained"},
		{"Old snapshot", "snapshot"}} {
		for _, stage := range []string{"relay", "intake", "dispatch"} {
			rows = append(rows, row{scenario.label + ": " + stage, eventsPerSecond,
				"history/" + scenario.name + "/" + stage,
				"fresh", "history/fresh/" + stage, atLeastTimes(0.8)})
		}
	}
	return rows
}

func buildOperatorRows() (rows []row) {
	for _, p := range commandProbes {
		rows = append(rows, row{p.name, "ms", "operator/" + p.name + "/time", "", "", atMost(200)})
	}
	for _, p := range viewProbes {
		rows = append(rows, row{p.name, "ms", "operator/" + p.name + "/time", "", "", atMost(300)})
	}
	return append(rows,
		row{"`replay` of 10,000 dead letters", "ms", "operator/replay", "", "", atMost(2000)},
		row{"Retention of the inbox", "rows/s", "operator/retention/rate", "intake",
			"history/retained/intake", atLeastTimes(1)},
		row{"Peak memory, 1,000,000 from outbox to acked", "MB", "operator/memory", "", "", atMost(100)})
}

func buildShapeRows() (rows []row) {
	for _, s := range shapes {
		if name := "shapes/" + s.name + "/relay/"; s.relayEventCount > 0 {
			rows = append(rows, row{s.name + ": drain", eventsPerSecond, name + "sidepost/rate", tunedDebeziumLabel,
				name + "debezium/rate", noTarget})
		}
	}
	for _, s := range shapes {
		name := "shapes/" + s.name + "/kafka-to-ack/"
		rows = append(rows, row{s.name + ": Kafka to acked", "deliveries/s", name + "sidepost/rate",
			"River", name + "river/rate", noTarget})
	}
	return append(rows,
		row{"500 KB payloads: the relay's peak memory", "MB",
			"shapes/500 KB payloads/relay/sidepost/memory", "", "", atMost(100)},
		row{"3 replicas: outbox to acked", eventsPerSecond, "shapes/replicas/3/rate", "1 replica",
			"shapes/replicas/1/rate", noTarget})
}

func buildFormatRows() []row {
	rows := []row{{"Outbox to acked, `native`", eventsPerSecond, "end-to-end/native/rate", "", "", noTarget}}
	for _, format := range formats[1:] {
		rows = append(rows, row{fmt.Sprintf("Outbox to acked, `%s`", format), eventsPerSecond,
			"end-to-end/" + format + "/rate", "`native`", "end-to-end/native/rate", atLeastTimes(1 / 1.2)})
	}
	return rows
}

var clientRows = []row{
	{"Queued to acked, Python stream", eventsPerSecond, "clients/python/dispatch", "Go stream",
		"clients/go/dispatch", noTarget},
	{"Kafka to acked, Go callbacks", eventsPerSecond, "clients/callback/rate", "", "", noTarget},
	{"`Publish`, 1 event a call", eventsPerSecond, "clients/publish/1/rate", "", "", noTarget},
	{"`Publish`, 100 events a call", eventsPerSecond, "clients/publish/100/rate", "", "", noTarget},
	{"An adopted table, relay running", "commits/s", "clients/adopted/rate", "", "", noTarget},
}
