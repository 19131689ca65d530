package main

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"sidepost/tests/support/harness"
)

// A drain is the processing of a backlog of eventCount events.
type drain struct {
	eventCount     int
	countCompleted func() int
	hasStarted     func() bool          // starts the timer; nil means countCompleted() > 0
	readCPUTime    func() time.Duration // may be nil
}

// A measurement is the timed part of a drain.
type measurement struct {
	eventCount       int
	elapsed, cpuTime time.Duration
}

func (w measurement) getRate() float64 { return float64(w.eventCount) / w.elapsed.Seconds() }

func (w measurement) getCPUMicrosPerEvent() float64 {
	return float64(w.cpuTime.Microseconds()) / float64(w.eventCount)
}

func startImmediately() bool { return true }

// measure times the drain. The poll interval is half the estimated remaining time, because polling
// takes CPU from the measured processes.
func (d drain) measure(ctx context.Context) measurement {
	const minPollInterval, maxPollInterval = 2 * time.Millisecond, 100 * time.Millisecond
	if d.hasStarted == nil {
		d.hasStarted = func() bool { return d.countCompleted() > 0 }
	}
	if d.readCPUTime == nil {
		d.readCPUTime = func() time.Duration { return 0 }
	}
	panicOnError(harness.WaitUntil(ctx, progressTimeout, minPollInterval, func(context.Context) error {
		if !d.hasStarted() {
			return fmt.Errorf("none of %d events completed", d.eventCount)
		}
		return nil
	}))
	initialCount, start, initialCPUTime := d.countCompleted(), time.Now(), d.readCPUTime()
	if initialCount >= d.eventCount {
		failf("all %d events completed before the timer started; use a larger backlog", d.eventCount)
	}
	for completedCount, lastProgressTime := initialCount, start; completedCount < d.eventCount; {
		estimatedRemaining := time.Since(start) * time.Duration(d.eventCount-completedCount) /
			time.Duration(max(completedCount-initialCount, 1))
		harness.Sleep(ctx, min(max(estimatedRemaining/2, minPollInterval), maxPollInterval))
		panicOnError(ctx.Err())
		if currentCount := d.countCompleted(); currentCount > completedCount {
			completedCount, lastProgressTime = currentCount, time.Now()
		} else if time.Since(lastProgressTime) > progressTimeout {
			failf("no progress for %s at %d of %d events", progressTimeout, completedCount, d.eventCount)
		}
	}
	return measurement{d.eventCount - initialCount, time.Since(start), d.readCPUTime() - initialCPUTime}
}

// computePercentile uses the nearest-rank method, for 0 < fraction <= 1.
func computePercentile(values []float64, fraction float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(fraction*float64(len(values))))-1]
}

func toMilliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// readProcessTreeCPUTime returns the CPU time of a process and its children, running or exited.
func readProcessTreeCPUTime(pid int) time.Duration {
	const tick = 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0 // the child has exited, and its time is included in its parent's
	}
	var total time.Duration
	for _, ticks := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')'):]))[12:16] {
		total += time.Duration(must(strconv.Atoi(ticks))) * tick // utime, stime, cutime, cstime
	}
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid)) // empty if the process has exited
	for child := range strings.FieldsSeq(string(children)) {
		total += readProcessTreeCPUTime(must(strconv.Atoi(child)))
	}
	return total
}

// readPeakMegabytes returns the peak resident set size of a process.
func readPeakMegabytes(pid int) float64 {
	return readProcBytes(fmt.Sprintf("/proc/%d/status", pid), "VmHWM") / 1e6
}

// readProcField returns one value from a file of "name: value" lines.
func readProcField(path, name string) string {
	for line := range strings.Lines(string(must(os.ReadFile(path)))) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return "unknown"
}

func readProcBytes(path, name string) float64 {
	return 1024 * must(strconv.ParseFloat(strings.TrimSuffix(readProcField(path, name), " kB"), 64))
}
