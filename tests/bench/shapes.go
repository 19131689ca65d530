package main

import (
	"fmt"
	"strings"

	"sidepost/tests/support/harness"
)

// A shape is a workload or a deployment that differs from the standard one in one parameter.
type shape struct {
	name                             string
	relayEventCount, inboxEventCount int // relayEventCount is 0 if the relay is unaffected
	modifyWorkload                   func(*workload)
	deployment
}

var shapes = []shape{
	{"100-byte payloads", 120_000, 60_000, func(w *workload) { w.payloadBytes = 100 }, oneHandler},
	{"10 KB payloads", 12_000, 12_000, func(w *workload) { w.payloadBytes = 10_000 }, oneHandler},
	{"500 KB payloads", 400, 400, func(w *workload) { w.payloadBytes = 500_000 }, oneHandler},
	{"No keys", 120_000, 60_000, func(w *workload) { w.keyCount = 0 }, oneHandler},
	{"50 topics", 120_000, 60_000, func(w *workload) { w.topicCount = 50 }, oneHandler},
	{"10 handlers", 0, 16_000, func(*workload) {}, deployment{handlerCount: 10}},
	{"2 ms to Postgres and Kafka", 120_000, 60_000, func(*workload) {}, deployment{handlerCount: 1, isDelayed: true}},
}

func (b *benchmark) runShapes() {
	for _, s := range shapes {
		w, name := newStandardWorkload(b.scaleSize(s.relayEventCount)), "shapes/"+s.name
		s.modifyWorkload(&w)
		if w.eventCount > 0 {
			b.runRelayTrial(name+"/relay/sidepost", w, s.deployment)
			b.runPeerTrial(name+"/relay/debezium", func(t trial) {
				t.recordRateAndCPU(b.measureDebeziumDrain(throughputDebezium, w, b.getEndpoints(s.deployment)))
			})
		}
		b.runKafkaToAckTrials(name+"/kafka-to-ack", w.withEventCount(b.scaleSize(s.inboxEventCount)), s.deployment)
	}
	for _, replicas := range []int{1, 3} {
		b.runEndToEndTrial(fmt.Sprintf("shapes/replicas/%d", replicas), newStandardWorkload(b.scaleSize(75_000)),
			deployment{handlerCount: 1, replicaCount: replicas})
	}
}

func (b *benchmark) runClients() {
	b.runStagedTrial("clients/go", b.newInboxBacklog(), oneHandler, b.attachGoStreams)
	b.runStagedTrial("clients/python", b.newInboxBacklog(), oneHandler, b.attachPythonStream)
	b.runTrial("clients/callback", func(t trial) {
		b.withKafkaBacklog(newStandardWorkload(b.scaleSize(30_000)), func(topicSet *topics) {
			t.recordRate(b.measureKafkaToAck(topicSet,
				deployment{handlerCount: 1, callbackAddress: must(harness.AllocateAddress())}))
		})
	})
	for eventsPerCall, eventCount := range map[int]int{1: 15_000, 100: 60_000} {
		w := newStandardWorkload(b.scaleSize(eventCount))
		b.runTrial(fmt.Sprintf("clients/publish/%d", eventsPerCall), func(t trial) {
			b.withSidepost(w, deployment{}, func(_ application, topicSet *topics, s service) {
				t.record("rate", b.measurePublishRate(s, w, eventsPerCall))
				topicSet.verifyRecords()
			})
		})
	}
	b.runTrial("clients/adopted", func(t trial) {
		w := newStandardWorkload(b.scaleSize(15_000))
		w.topicPrefix = "outbox.event.bench"
		b.withSidepost(w, deployment{format: "debezium"}, func(a application, topicSet *topics, _ service) {
			a.exec(harness.DebeziumOutboxDDL)
			b.runCommand(a.database, "adopt", "outbox", "--preset", "debezium", "--apply")
			a.publishSQL = strings.Replace(debeziumOutbox.buildInsertSQL(), "$1", "replace($1, 'outbox.event.', '')", 1)
			t.record("rate", a.measureCommitRate(w))
			topicSet.verifyRecords()
		})
	})
}
