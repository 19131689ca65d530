package main

import "fmt"

// runSweep searches for the peers' best settings, which are recorded in debezium.go and river.go.
func (b *benchmark) runSweep() {
	backlog := b.newRelayBacklog()
	for _, d := range []debeziumTuning{
		{tunedJVMOptions, 2048, 1, 0, 16 << 10, 0},
		{tunedJVMOptions, 2048, 1, 0, 512 << 10, 5},
		{tunedJVMOptions, 8192, 5, 0, 512 << 10, 5},
		{tunedJVMOptions, 8192, 5, 10, 512 << 10, 5},
		{tunedJVMOptions, 8192, 10, 50, 512 << 10, 20},
		{tunedJVMOptions, 32768, 10, 50, 900 << 10, 50},
		{"", 8192, 5, 10, 512 << 10, 5},
	} {
		b.runPeerTrial(fmt.Sprint("sweep drain ", d), func(t trial) {
			t.recordRateAndCPU(b.measureDebeziumDrain(d, backlog, b.direct))
		})
	}
	for _, ratePerSecond := range []int{1000, 10} {
		for _, d := range []debeziumTuning{
			{tunedJVMOptions, 2048, 5, 0, 16 << 10, 0},
			{tunedJVMOptions, 1, 1, 0, 16 << 10, 0},
			{tunedJVMOptions, 2048, 1, 0, 16 << 10, 0},
		} {
			b.runPeerTrial(fmt.Sprint("sweep latency ", ratePerSecond, d), func(t trial) {
				b.measureDebeziumLatency(t, ratePerSecond, d)
			})
		}
	}
	jobs := b.newShortBacklog()
	for _, tuning := range []riverTuning{{1000, 1, 0}, {2000, 2, 0}, {5000, 1, 0}, {10_000, 20, 0}} {
		b.runPeerTrial(fmt.Sprint("sweep queued ", tuning), func(t trial) {
			t.recordRate(b.measureRiverQueuedToAck(tuning, jobs))
		})
	}
	for _, tuning := range []riverTuning{{2000, 2, 500}, {2000, 2, 2000}, {10_000, 20, 5000}} {
		b.runPeerTrial(fmt.Sprint("sweep kafka-to-ack ", tuning), func(t trial) {
			b.withKafkaBacklog(jobs, func(topicSet *topics) {
				t.recordRate(b.measureRiverKafkaToAck(tuning, topicSet, 1, b.direct))
			})
		})
	}
}
