package checker

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// ArrivalChecker verifies that one receiver gets every expected event, no other event, and the
// first copies of each key in order. Events are identified by their index, from 0. It is safe for
// concurrent use, and does not allocate for a correct arrival.
type ArrivalChecker struct {
	// getOrder returns an event's key index and its version within that key. Version 0 is unordered.
	getOrder      func(index int) (keyIndex, version int)
	describeEvent func(index int) string
	isExactlyOnce bool

	mutex        sync.Mutex
	arrivalTimes []time.Time // of each event's first copy; zero until then
	arrivedCount int
	latestByKey  []arrival // the highest version that has arrived
	violations   []Violation
}

type arrival struct{ index, version int }

// NewArrivalChecker expects eventCount events. The event with index n has key n % keyCount, and each
// key's events are ordered by index. With keyCount 0, order is not checked. Duplicates are allowed.
func NewArrivalChecker(eventCount, keyCount int) *ArrivalChecker {
	return &ArrivalChecker{
		getOrder: func(index int) (int, int) {
			if keyCount == 0 {
				return 0, 0
			}
			return index % keyCount, index + 1
		},
		describeEvent: func(index int) string { return fmt.Sprint("event ", index) },
		arrivalTimes:  make([]time.Time, eventCount),
		latestByKey:   make([]arrival, keyCount),
	}
}

// NewExactlyOnceChecker is NewArrivalChecker for a receiver that must get no duplicate.
func NewExactlyOnceChecker(eventCount, keyCount int) *ArrivalChecker {
	c := NewArrivalChecker(eventCount, keyCount)
	c.isExactlyOnce = true
	return c
}

// RecordArrival records one copy of the event with that index. arrivalTime must not be zero.
func (c *ArrivalChecker) RecordArrival(index int, arrivalTime time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if index < 0 || index >= len(c.arrivalTimes) {
		c.violations = append(c.violations, Violation{Phantom, fmt.Sprintf("event %d arrived but was never sent", index)})
		return
	}
	if !c.arrivalTimes[index].IsZero() {
		if c.isExactlyOnce {
			c.violations = append(c.violations, Violation{Repeated, c.describeEvent(index) + " arrived more than once"})
		}
		return
	}
	c.arrivalTimes[index] = arrivalTime
	c.arrivedCount++
	keyIndex, version := c.getOrder(index)
	if version == 0 {
		return
	}
	if latest := &c.latestByKey[keyIndex]; version >= latest.version {
		*latest = arrival{index, version}
	} else {
		c.violations = append(c.violations, Violation{OutOfOrder,
			fmt.Sprintf("%s arrived after %s of the same key", c.describeEvent(index), c.describeEvent(latest.index))})
	}
}

// GetEventCount returns the number of expected events.
func (c *ArrivalChecker) GetEventCount() int { return len(c.arrivalTimes) }

// GetArrivedCount returns the number of distinct expected events that have arrived.
func (c *ArrivalChecker) GetArrivedCount() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.arrivedCount
}

// GetArrivalTimes returns the time of each event's first copy, or zero if none has arrived.
func (c *ArrivalChecker) GetArrivalTimes() []time.Time {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.arrivalTimes)
}

// CheckArrivals returns the first violation, or else the number of missing events, or else nil. It
// takes constant time, so it can be polled.
func (c *ArrivalChecker) CheckArrivals() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.violations) > 0 {
		return errors.New(c.violations[0].Detail)
	}
	if missingCount := len(c.arrivalTimes) - c.arrivedCount; missingCount > 0 {
		return fmt.Errorf("%d of %d events are missing", missingCount, len(c.arrivalTimes))
	}
	return nil
}

// FindViolations returns every violation, with one of kind Lost for each missing event.
func (c *ArrivalChecker) FindViolations() []Violation {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	violations := slices.Clone(c.violations)
	for index, arrivalTime := range c.arrivalTimes {
		if arrivalTime.IsZero() {
			violations = append(violations, Violation{Lost, c.describeEvent(index) + " never arrived"})
		}
	}
	return violations
}
