package checker

import (
	"slices"
	"testing"
)

// buildValidHistory contains every allowed anomaly: duplicates on Kafka and after a plain ack, a
// delayed event out of order, interleaved keys, and expected dead letters.
func buildValidHistory() History {
	return History{
		Committed: []Event{
			{ID: "a1", Type: "In", Key: "a", Version: 1},
			{ID: "a2", Type: "Out", Key: "a", Version: 2},
			{ID: "delayed", Type: "In", Key: "a"},
			{ID: "b1", Type: "In", Key: "b", Version: 1, IsPoison: true},
			{ID: "b2", Type: "In", Key: "b", Version: 2, IsOversized: true},
			{ID: "b3", Type: "In", Key: "b", Version: 3},
		},
		Kafka: []Record{
			{"a1", "0"}, {"a2", "0"}, {"a1", "0"}, {"delayed", "0"}, {"b1", "1"}, {"b3", "1"},
		},
		Handlers: []Handler{
			{Name: "once", IsExactlyOnce: true, Effects: []Effect{{"a2", 2}, {"a1", 1}, {"b3", 1}, {"delayed", 3}}},
			{Name: "plain", Types: []string{"Out"}, Effects: []Effect{{"a2", 1}, {"a2", 2}}},
		},
		DeadLetters: []DeadLetter{{"b1", "once", "REJECTED"}, {"b2", "", "TRANSPORT_NON_RETRIABLE"},
			{"b3", "once", "OUTCOME_CONFLICT"}},
	}
}

func TestAValidHistoryHasNoViolation(t *testing.T) {
	if violations := FindViolations(buildValidHistory()); len(violations) != 0 {
		t.Fatal(violations)
	}
}

func TestEachInjectedDefectYieldsExactlyOneViolation(t *testing.T) {
	getEffects := func(h *History) *[]Effect { return &h.Handlers[0].Effects }
	for name, test := range map[string]struct {
		expected     Kind
		injectDefect func(*History)
	}{
		"a record dropped":        {Lost, func(h *History) { h.Kafka = slices.Delete(h.Kafka, 1, 2) }},
		"an effect dropped":       {Lost, func(h *History) { *getEffects(h) = (*getEffects(h))[1:] }},
		"a dead letter dropped":   {Lost, func(h *History) { h.DeadLetters = h.DeadLetters[1:] }},
		"records swapped":         {OutOfOrder, func(h *History) { h.Kafka[0], h.Kafka[1] = h.Kafka[1], h.Kafka[0] }},
		"effects swapped":         {OutOfOrder, func(h *History) { (*getEffects(h))[1].Rank = 4 }},
		"effects that overlap":    {OutOfOrder, func(h *History) { (*getEffects(h))[3].Rank = 2 }},
		"a key on two partitions": {OutOfOrder, func(h *History) { h.Kafka[5].Partition = "0" }},
		"an effect duplicated": {Repeated, func(h *History) {
			*getEffects(h) = append(*getEffects(h), Effect{"a1", 4})
		}},
		"a rolled-back record": {Phantom, func(h *History) {
			h.Kafka = append(h.Kafka, Record{"never", "0"})
		}},
		"an effect of an undeclared type": {Phantom, func(h *History) {
			h.Handlers[1].Effects = append(h.Handlers[1].Effects, Effect{"b3", 3})
		}},
		"a dead letter from an outage": {UnexpectedDeadLetter, func(h *History) {
			h.DeadLetters = append(h.DeadLetters, DeadLetter{"a1", "once", "RETRY_EXHAUSTED"})
		}},
		"an outcome conflict without an effect": {UnexpectedDeadLetter, func(h *History) {
			h.DeadLetters = append(h.DeadLetters, DeadLetter{"b1", "once", "OUTCOME_CONFLICT"})
		}},
		"a dead letter duplicated": {UnexpectedDeadLetter, func(h *History) {
			h.DeadLetters = append(h.DeadLetters, h.DeadLetters[0])
		}},
		"an uncleared backlog": {UnclearedBacklog, func(h *History) { h.Backlog = 1 }},
	} {
		t.Run(name, func(t *testing.T) {
			history := buildValidHistory()
			test.injectDefect(&history)
			if actual := FindViolations(history); len(actual) != 1 || actual[0].Kind != test.expected {
				t.Fatalf("expected one violation of kind %q, got %v", test.expected, actual)
			}
		})
	}
}
