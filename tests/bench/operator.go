package main

import (
	"bufio"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"sidepost/tests/support/harness"
)

const deadLetterCount = 10_000

// A probe is an operator's query. {key} and {id} are replaced by those of a retained event. The
// response must contain `expected`, so that an empty response cannot pass as fast.
type probe struct {
	name     string
	requests []string
	expected string
}

// A command's request is its arguments.
var commandProbes = []probe{
	{"`status`", []string{"status"}, "handler-0"},
	{"`search --key`", []string{"search --key {key}"}, "{key}"},
	{"`search --id`", []string{"search --id {id}"}, "{id}"},
	{"`search --correlation-id`", []string{"search --correlation-id {id}"}, "{id}"},
	{"`show`", []string{"show {id}"}, "#0000000000"},
}

// A view's requests are the calls that its page makes, each an operation and a body.
var viewProbes = []probe{
	{"Console: overview", []string{"services {}", "status {}"}, "handler-0"},
	{"Console: dead letters", []string{"services {}", "dead-letters/summary {}",
		"dead-letters/list {}"}, "injected failure"},
	{"Console: journey by key", []string{`search {"filter": {"key": "{key}"}, "oldest_first": true}`}, "{key}"},
	{"Console: journey by id",
		[]string{`search {"filter": {"id": "{id}"}, "related": true, "oldest_first": true}`}, "{id}"},
	{"Console: message", []string{`show {"id": "{id}"}`}, "{id}"},
	{"Console: audit log", []string{"replays {}"}, "benchmark"},
}

// runOperator adds a large backlog to the retained database, and runs operator commands while a
// sidecar is running. It ends by deleting retained rows, so it must be the database's last use.
func (b *benchmark) runOperator() {
	b.runTrial("operator", func(t trial) {
		db, w := b.getRetainedDatabase(), newStandardWorkload(b.getRetainedRowCount()/10)
		db.loadOutbox(sidepostOutbox, w)
		topicSet := b.newTopics(w)
		defer topicSet.drop()
		d := deployment{handlerCount: 1, replayedCount: deadLetterCount}
		s := b.startService(db, w, d)
		defer s.stop()
		drain{eventCount: w.eventCount, countCompleted: s.countStored}.measure(b.ctx)
		panicOnError(harness.InsertRejectedDeadLetters(b.ctx, db.conn, deadLetterCount))
		b.runCommand(db, "replay", "--dry-run", "--why", "benchmark")

		b.runProbes(db, commandProbes, func(request string) string {
			return b.runCommand(db,
				strings.Fields(request)...)
		})
		call, stop := b.startConsole(db)
		defer stop()
		b.runProbes(db, viewProbes, call)

		start := time.Now()
		b.runCommand(db, "replay", "--max", "10000", "--why", "benchmark")
		t.record("replay", toMilliseconds(time.Since(start)))
		db.expectQueueLength(w.eventCount + deadLetterCount)

		s.measureHandlers(db, w, d, b.attachGoStreams, startImmediately)
		t.record("memory", s.readPeakMegabytes())
	})
	b.runTrial("operator/retention", func(t trial) {
		db, rows := b.getRetainedDatabase(), b.getRetainedRowCount()/40
		s := b.startService(db, workload{}, deployment{retention: "{inbox: 2d}"})
		defer s.stop()
		t.recordRate(drain{eventCount: rows, countCompleted: func() int {
			return s.sumMetric(`sidepost_retention_deleted_total{table="inbox"`)
		}}.measure(b.ctx))
	})
}

// runProbes runs each probe roundCount times, each time for a random retained event.
func (b *benchmark) runProbes(db *database, probes []probe, send func(request string) string) {
	for _, p := range probes {
		for range b.roundCount {
			b.runTrial("operator/"+p.name, func(t trial) {
				key, id, err := harness.GetInboxKeyAndID(b.ctx, db.conn,
					deadLetterCount+1+rand.IntN(b.getRetainedRowCount()-deadLetterCount))
				panicOnError(err)
				substitute, response, start := strings.NewReplacer("{key}", key, "{id}", id).Replace, "", time.Now()
				for _, request := range p.requests {
					response = send(substitute(request))
				}
				t.record("time", toMilliseconds(time.Since(start)))
				if !strings.Contains(response, substitute(p.expected)) {
					failf("the response does not contain %q: %.500s", substitute(p.expected), response)
				}
			})
		}
	}
}

func (e *environment) startConsole(db *database) (call func(request string) string, stop func()) {
	console := exec.CommandContext(e.ctx, e.binary, "console", "--port", "0", "-c",
		e.newSidecar(db, workload{}, deployment{}).TopologyPath)
	console.Stderr = os.Stderr
	output := bufio.NewReader(must(console.StdoutPipe()))
	panicOnError(console.Start())
	address := must(url.Parse(regexp.MustCompile(`http://\S+`).FindString(must(output.ReadString('\n')))))
	call = func(request string) string {
		operation, body, _ := strings.Cut(request, " ")
		response := must(http.Post("http://"+address.Host+"/api/"+operation+"?service=bench&"+address.RawQuery,
			"application/json", strings.NewReader(body)))
		defer response.Body.Close()
		responseBody := string(must(io.ReadAll(response.Body)))
		if response.StatusCode != http.StatusOK {
			failf("%s: %s: %s", operation, response.Status, responseBody)
		}
		return responseBody
	}
	return call, func() {
		panicOnError(console.Process.Signal(os.Interrupt))
		panicOnError(console.Wait())
	}
}
