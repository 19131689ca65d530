package main

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sidepost/tests/support/checker"
)

// topics are a workload's topics, recreated for each trial.
type topics struct {
	workload
	ctx     context.Context
	brokers string
	admin   *kadm.Client
}

func newKafkaClient(brokers string, options ...kgo.Opt) *kgo.Client {
	return must(kgo.NewClient(append(options, kgo.SeedBrokers(brokers), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(50*time.Millisecond))...))
}

func (e *environment) newTopics(w workload) *topics {
	t := &topics{w, e.ctx, e.direct.kafka, kadm.NewClient(newKafkaClient(e.direct.kafka))}
	// A sidecar creates the topic of its route, even in a trial that sends nothing.
	must(t.admin.DeleteTopics(t.ctx, w.listTopics()...))
	panicOnError(must(t.admin.CreateTopics(t.ctx, partitionCount, 1, nil, w.listTopics()...)).Error())
	waitUntil(t.ctx, func() { t.countRecords() })
	return t
}

func (t *topics) drop() {
	defer t.admin.Close()
	panicOnError(must(t.admin.DeleteTopics(t.ctx, t.listTopics()...)).Error())
}

// countRecords returns the number of records that the broker has acknowledged.
func (t *topics) countRecords() (n int) {
	offsets := must(t.admin.ListEndOffsets(t.ctx, t.listTopics()...))
	panicOnError(offsets.Error())
	offsets.Each(func(o kadm.ListedOffset) { n += int(o.Offset) })
	return n
}

// startConsuming consumes the topics from offset 0. The returned function waits for every event,
// and checks loss and order.
func (t *topics) startConsuming() (wait func() *checker.ArrivalChecker) {
	arrivals := t.workload.newChecker()
	client := newKafkaClient(t.brokers, kgo.ConsumeTopics(t.listTopics()...))
	waitForConsumer := runInBackground(func() {
		defer client.Close()
		for arrivals.GetArrivedCount() < t.eventCount {
			ctx, cancel := context.WithTimeout(t.ctx, progressTimeout)
			fetches := client.PollFetches(ctx)
			cancel()
			now := time.Now()
			fetches.EachRecord(func(record *kgo.Record) { arrivals.RecordArrival(parseEventIndex(record.Value), now) })
			if err := fetches.Err(); err != nil {
				panicOnError(errors.Join(arrivals.CheckArrivals(), err))
			}
		}
	})
	return func() *checker.ArrivalChecker {
		waitForConsumer()
		panicOnError(arrivals.CheckArrivals())
		return arrivals
	}
}

// verifyRecords checks loss and order. Call it after the measurement.
func (t *topics) verifyRecords() { t.startConsuming()() }

// A producer writes records in Sidepost's native format, with acks=all and idempotence.
type producer struct {
	ctx       context.Context
	client    *kgo.Client
	lastError atomic.Pointer[error]
}

func (t *topics) newProducer() *producer {
	return &producer{ctx: t.ctx, client: newKafkaClient(t.brokers,
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0),
		kgo.MaxBufferedRecords(50_000), kgo.MaxBufferedBytes(32<<20))}
}

var (
	typeHeader    = kgo.RecordHeader{Key: "event-type", Value: []byte(eventType)}
	versionHeader = kgo.RecordHeader{Key: "event-version", Value: []byte("1")}
	timeHeader    = kgo.RecordHeader{Key: "occurred-at", Value: []byte("2026-01-01T00:00:00.000000Z")}
)

// send retains its arguments until the broker acknowledges the record.
func (p *producer) send(topic string, id, key, payload []byte) {
	idText := hex.AppendEncode(nil, id)
	headers := []kgo.RecordHeader{
		{Key: "event-id", Value: idText}, typeHeader, versionHeader, timeHeader,
		{Key: "correlation-id", Value: idText}, {Key: "partition-key", Value: key},
	}
	if key == nil {
		key, headers = idText, headers[:len(headers)-1]
	}
	p.client.Produce(p.ctx, &kgo.Record{Topic: topic, Key: key, Value: payload, Headers: headers}, p.recordResult)
}

func (p *producer) recordResult(_ *kgo.Record, err error) {
	if err != nil {
		failed := err // a copy, so that err does not escape to the heap on success
		p.lastError.Store(&failed)
	}
}

func (p *producer) flushAndClose() {
	defer p.client.Close()
	panicOnError(p.client.Flush(p.ctx))
	if err := p.lastError.Load(); err != nil {
		panicOnError(*err)
	}
}

// produceWorkload produces every event of the workload.
func (t *topics) produceWorkload() {
	p := t.newProducer()
	defer p.flushAndClose()
	for n := range t.eventCount {
		p.send(t.getTopic(n), newID(), t.getKey(n), t.buildPayload(n))
	}
}

// newID returns a UUIDv7-like id: a timestamp, then random bytes.
func newID() []byte {
	return binary.BigEndian.AppendUint64(
		binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixMilli())<<16|0x7000|rand.Uint64N(0x1000)),
		rand.Uint64())
}
