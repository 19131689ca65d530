package main

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strconv"

	"sidepost/tests/support/checker"
)

// A workload is the events with indexes 0 to eventCount-1. An index determines the event's topic,
// key and payload, and the payload contains it, so a checker needs only the index.
type workload struct {
	eventCount   int
	payloadBytes int
	keyCount     int // 0: the events have no key
	topicCount   int
	topicPrefix  string
}

const (
	eventType      = "OrderPlaced"
	partitionCount = 3 // Sidepost's default
	indexWidth     = 10
	payloadHead    = `{"n": "#`
	payloadBody    = `", "pad": "`
	payloadTail    = `"}`
)

// padding is random hex, so that no system gains from compressing repeated payloads.
var padding = func() []byte {
	random := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random) // never fails
	return []byte(hex.EncodeToString(random))
}()

func (w workload) newChecker() *checker.ArrivalChecker {
	return checker.NewArrivalChecker(w.eventCount, w.keyCount)
}

// newUnorderedChecker is for a receiver that does not guarantee order.
func (w workload) newUnorderedChecker() *checker.ArrivalChecker {
	return checker.NewArrivalChecker(w.eventCount, 0)
}

func newStandardWorkload(eventCount int) workload {
	return workload{eventCount: eventCount, payloadBytes: 256, keyCount: 10_000, topicCount: 1, topicPrefix: "bench"}
}

// withEventCount returns a copy of w with another eventCount.
func (w workload) withEventCount(eventCount int) workload {
	w.eventCount = eventCount
	return w
}

func (w workload) getTopic(n int) string { return w.topicPrefix + "." + strconv.Itoa(n%w.topicCount) }

func (w workload) listTopics() []string {
	names := make([]string, w.topicCount)
	for n := range names {
		names[n] = w.getTopic(n)
	}
	return names
}

// getKey returns nil if keyCount is 0.
func (w workload) getKey(n int) []byte {
	if w.keyCount == 0 {
		return nil
	}
	return strconv.AppendInt([]byte("order-"), int64(n%w.keyCount), 10)
}

// buildPayload returns JSON with jsonb's spacing, so that every relay produces the same length.
func (w workload) buildPayload(n int) []byte {
	paddingSize := w.payloadBytes - len(payloadHead) - indexWidth - len(payloadBody) - len(payloadTail)
	paddingOffset := n * 7919 % (len(padding) - paddingSize)
	payload := fmt.Appendf(make([]byte, 0, w.payloadBytes), "%s%0*d%s", payloadHead, indexWidth, n, payloadBody)
	return append(append(payload, padding[paddingOffset:paddingOffset+paddingSize]...), payloadTail...)
}

// parseEventIndex returns an event's index, even from a payload that a converter has wrapped, or
// -1.
func parseEventIndex(payload []byte) int {
	_, rest, _ := bytes.Cut(payload, []byte("#"))
	n, err := strconv.Atoi(string(rest[:min(len(rest), indexWidth)]))
	if err != nil {
		return -1
	}
	return n
}
