package chaos

import (
	"cmp"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"sidepost/tests/support/checker"
)

// observations holds what the run's goroutines record in memory, because no server stores it.
type observations struct {
	mutex           sync.Mutex
	commitTimes     map[string]time.Time // by id, of the events without deliver_at
	arrivalTimes    map[string]time.Time // by id, of the first delivery to PlainAckHandler
	plainAckEffects []checker.Effect
	highestAttempt  uint32
	violations      []checker.Violation
	lastErrorLogged time.Time
}

func newObservations() *observations {
	return &observations{commitTimes: map[string]time.Time{}, arrivalTimes: map[string]time.Time{}}
}

func (o *observations) recordCommit(events []event) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for _, e := range events {
		if e.deliverAt == nil {
			o.commitTimes[e.id] = time.Now()
		}
	}
}

// logWriteError logs at most one error in 10 s.
func (o *observations) logWriteError(err error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if time.Since(o.lastErrorLogged) > 10*time.Second {
		o.lastErrorLogged = time.Now()
		log.Printf("  a writer's transaction failed: %v", err)
	}
}

func (o *observations) recordAttempt(attempt uint32) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.highestAttempt = max(o.highestAttempt, attempt)
}

func (o *observations) recordPlainAckEffect(id string) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.plainAckEffects = append(o.plainAckEffects, checker.Effect{ID: id, Rank: len(o.plainAckEffects) + 1})
	if _, isDuplicate := o.arrivalTimes[id]; !isDuplicate {
		o.arrivalTimes[id] = time.Now()
	}
}

// AddViolation adds a violation to the run's result. It is safe for concurrent use.
func (r *Run) AddViolation(kind checker.Kind, format string, args ...any) {
	r.observations.mutex.Lock()
	defer r.observations.mutex.Unlock()
	r.observations.violations = append(r.observations.violations,
		checker.Violation{Kind: kind, Detail: fmt.Sprintf(format, args...)})
}

func (o *observations) getViolations() []checker.Violation {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return slices.Clone(o.violations)
}

// Latency is the time from an event's commit to its first delivery to PlainAckHandler.
type Latency struct {
	EventID  string
	Duration time.Duration
}

// getLatencies returns the latencies in ascending order.
func (o *observations) getLatencies() (latencies []Latency) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for id, arrivalTime := range o.arrivalTimes {
		if commitTime, ok := o.commitTimes[id]; ok {
			latencies = append(latencies, Latency{id, arrivalTime.Sub(commitTime)})
		}
	}
	slices.SortFunc(latencies, func(a, b Latency) int { return cmp.Compare(a.Duration, b.Duration) })
	return latencies
}
