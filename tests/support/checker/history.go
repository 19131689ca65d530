package checker

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Event is an event that the application committed.
type Event struct {
	ID   string
	Type string
	Key  string
	// Version is the event's ordinal in its key's commit order, from 1. It is 0 for an event with no
	// order guarantee: one that has no key or is delayed.
	Version int
	// IsOversized events exceed their topic's size limit, and must become outbox dead letters.
	IsOversized bool
	// IsPoison events are rejected by every handler, and must become a dead letter of each.
	IsPoison bool
}

// Record is one record on Kafka.
type Record struct {
	ID        string
	Partition string
}

// Effect is one execution of a handler for an event.
type Effect struct {
	ID string
	// Rank exceeds that of every effect on the same key which was complete when this one began.
	Rank int
}

// Handler holds the effects of one handler.
type Handler struct {
	Name          string
	Types         []string // empty: all types
	IsExactlyOnce bool     // it calls sidepost.ack, so no effect may repeat
	Effects       []Effect
}

// DeadLetter identifies a dead letter. Handler is empty for one of the outbox.
type DeadLetter struct {
	ID, Handler, Reason string
}

// History is the final state of a run.
type History struct {
	Committed   []Event
	Kafka       []Record // in offset order within each partition
	Handlers    []Handler
	DeadLetters []DeadLetter
	Backlog     int // messages still unfinished when the backlog stopped shrinking
}

type historyChecker struct {
	History
	eventsByID map[string]Event
	violations []Violation
}

func newHistoryChecker(history History) *historyChecker {
	c := &historyChecker{History: history, eventsByID: make(map[string]Event, len(history.Committed))}
	for _, event := range history.Committed {
		c.eventsByID[event.ID] = event
	}
	return c
}

// FindHandlerViolations returns the violations in one handler's effects on the committed events.
func FindHandlerViolations(committed []Event, handler Handler) []Violation {
	c := newHistoryChecker(History{Committed: committed})
	c.checkHandler(handler)
	return c.violations
}

// FindViolations returns every violation in history.
func FindViolations(history History) []Violation {
	c := newHistoryChecker(history)
	c.checkKafka()
	for _, handler := range history.Handlers {
		c.checkHandler(handler)
	}
	c.checkDeadLetters()
	if history.Backlog != 0 {
		c.addViolation(UnclearedBacklog, "%d messages are unfinished", history.Backlog)
	}
	return c.violations
}

func (c *historyChecker) addViolation(kind Kind, format string, args ...any) {
	c.violations = append(c.violations, Violation{kind, fmt.Sprintf(format, args...)})
}

func (c *historyChecker) checkKafka() {
	ids := make([]string, len(c.Kafka))
	partitionsByKey := map[string]string{}
	for i, record := range c.Kafka {
		ids[i] = record.ID
		key := c.eventsByID[record.ID].Key
		if previous, ok := partitionsByKey[key]; ok && key != "" && previous != record.Partition {
			c.addViolation(OutOfOrder, "Kafka: key %s is on partitions %s and %s", key, previous, record.Partition)
		}
		partitionsByKey[key] = record.Partition
	}
	c.checkSequence("Kafka", ids, false, func(event Event) bool { return !event.IsOversized })
}

func (h Handler) receivesEvent(event Event) bool {
	return !event.IsOversized && (len(h.Types) == 0 || slices.Contains(h.Types, event.Type))
}

func (c *historyChecker) checkHandler(handler Handler) {
	effects := slices.SortedStableFunc(slices.Values(handler.Effects),
		func(a, b Effect) int { return cmp.Compare(a.Rank, b.Rank) })
	ids := make([]string, len(effects))
	latestByKey := map[string]Effect{}
	for i, effect := range effects {
		ids[i] = effect.ID
		key := c.eventsByID[effect.ID].Key
		if previous := latestByKey[key]; key != "" && previous.Rank == effect.Rank && previous.ID != effect.ID {
			c.addViolation(OutOfOrder, "%s: %s and %s of key %s overlapped", handler.Name, previous.ID, effect.ID, key)
		}
		latestByKey[key] = effect
	}
	c.checkSequence(handler.Name, ids, handler.IsExactlyOnce,
		func(event Event) bool { return handler.receivesEvent(event) && !event.IsPoison })
}

// checkSequence passes ids, in arrival order, to an ArrivalChecker of the events that satisfy
// isExpected.
func (c *historyChecker) checkSequence(receiver string, ids []string, isExactlyOnce bool, isExpected func(Event) bool) {
	var expected []Event
	indexesByID, keyIndexes := map[string]int{}, map[string]int{}
	for _, event := range c.Committed {
		if !isExpected(event) {
			continue
		}
		indexesByID[event.ID] = len(expected)
		expected = append(expected, event)
		if _, ok := keyIndexes[event.Key]; !ok {
			keyIndexes[event.Key] = len(keyIndexes)
		}
	}
	arrivals := NewArrivalChecker(len(expected), len(keyIndexes))
	arrivals.isExactlyOnce = isExactlyOnce
	arrivals.getOrder = func(index int) (int, int) { return keyIndexes[expected[index].Key], expected[index].Version }
	arrivals.describeEvent = func(index int) string { return fmt.Sprintf("%+v", expected[index]) }
	now := time.Now()
	for _, id := range ids {
		if index, ok := indexesByID[id]; ok {
			arrivals.RecordArrival(index, now)
		} else if event, isCommitted := c.eventsByID[id]; isCommitted {
			c.addViolation(Phantom, "%s: %+v is not expected at this receiver", receiver, event)
		} else {
			c.addViolation(Phantom, "%s: %s was never committed", receiver, id)
		}
	}
	for _, violation := range arrivals.FindViolations() {
		c.addViolation(violation.Kind, "%s: %s", receiver, violation.Detail)
	}
}

// findAllowedOutcomeConflicts returns the OUTCOME_CONFLICT dead letters whose effect exists exactly
// once. A handler causes one when it nacks because the reply to its commit was lost.
func (c *historyChecker) findAllowedOutcomeConflicts() map[DeadLetter]bool {
	effectCounts := map[DeadLetter]int{}
	for _, deadLetter := range c.DeadLetters {
		if deadLetter.Reason == "OUTCOME_CONFLICT" {
			effectCounts[deadLetter] = 0
		}
	}
	allowed := map[DeadLetter]bool{}
	for _, handler := range c.Handlers {
		for _, effect := range handler.Effects {
			conflict := DeadLetter{effect.ID, handler.Name, "OUTCOME_CONFLICT"}
			if count, exists := effectCounts[conflict]; exists && handler.IsExactlyOnce {
				effectCounts[conflict] = count + 1
				allowed[conflict] = count == 0
			}
		}
	}
	return allowed
}

func (c *historyChecker) checkDeadLetters() {
	expected := map[DeadLetter]bool{}
	for _, event := range c.Committed {
		if event.IsOversized {
			expected[DeadLetter{event.ID, "", "TRANSPORT_NON_RETRIABLE"}] = true
		}
		for _, handler := range c.Handlers {
			if event.IsPoison && handler.receivesEvent(event) {
				expected[DeadLetter{event.ID, handler.Name, "REJECTED"}] = true
			}
		}
	}
	allowedConflicts := c.findAllowedOutcomeConflicts()
	for _, deadLetter := range c.DeadLetters {
		if !expected[deadLetter] && !allowedConflicts[deadLetter] {
			c.addViolation(UnexpectedDeadLetter, "%+v is unexpected or duplicated", deadLetter)
		}
		delete(allowedConflicts, deadLetter)
		delete(expected, deadLetter)
	}
	for deadLetter := range expected {
		c.addViolation(Lost, "dead letter %+v is missing", deadLetter)
	}
}
