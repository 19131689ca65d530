package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sidepost/tests/support/checker"
)

const maxExamplesPerKind = 5

// Totals is the part of a Result that is summed over the runs of a campaign.
type Totals struct {
	Duration                                                          time.Duration
	FaultCount, EventCount, RecordCount, EffectCount, DeadLetterCount int
	Violations                                                        []checker.Violation
}

// Result is the outcome of one run.
type Result struct {
	Totals
	BacklogClearTime                         time.Duration // from the end of the last fault
	Latencies                                []Latency     // ascending
	HighestAttempt                           uint32
	LargestReplicaMemory, FirstReplicaMemory MemorySeries
}

// MemorySeries holds resident set sizes in bytes, one sample a second.
type MemorySeries []int64

// getPeakMegabytes returns the maximum of each tenth of the series.
func (m MemorySeries) getPeakMegabytes() (peaks []int64) {
	for samples := range slices.Chunk(m, max(1, (len(m)+9)/10)) {
		peaks = append(peaks, slices.Max(samples)/1e6)
	}
	return peaks
}

// Add adds other to t.
func (t *Totals) Add(other Totals) {
	t.Duration += other.Duration
	t.FaultCount += other.FaultCount
	t.EventCount += other.EventCount
	t.RecordCount += other.RecordCount
	t.EffectCount += other.EffectCount
	t.DeadLetterCount += other.DeadLetterCount
	t.Violations = append(t.Violations, other.Violations...)
}

func (t Totals) String() string {
	var counts []string
	var examples strings.Builder
	for _, kind := range checker.Kinds {
		count := 0
		for _, violation := range t.Violations {
			if violation.Kind != kind {
				continue
			}
			if count++; count <= maxExamplesPerKind {
				fmt.Fprintf(&examples, "    %s: %s\n", kind, violation.Detail)
			}
		}
		counts = append(counts, fmt.Sprint(count, " ", kind))
	}
	return fmt.Sprintf("  %s, %d faults, %d events, %d records on Kafka, %d effects, %d dead letters\n  %s\n%s",
		t.Duration.Round(time.Second), t.FaultCount, t.EventCount, t.RecordCount, t.EffectCount,
		t.DeadLetterCount, strings.Join(counts, ", "), &examples)
}

func (r Result) String() string {
	text := r.Totals.String()
	text += fmt.Sprintf("  backlog cleared in %s; highest attempt %d\n",
		r.BacklogClearTime.Round(100*time.Millisecond), r.HighestAttempt)
	if count := len(r.Latencies); count > 0 {
		text += fmt.Sprintf("  latency from commit to handler: median %s, maximum %s\n",
			r.Latencies[count/2].Duration.Round(time.Millisecond), r.Latencies[count-1].Duration.Round(time.Millisecond))
	}
	return text + fmt.Sprintf("  peak MB in each tenth of the run: any replica %v, the first %v\n",
		r.LargestReplicaMemory.getPeakMegabytes(), r.FirstReplicaMemory.getPeakMegabytes())
}
