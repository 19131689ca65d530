package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"time"
)

// A benchmark runs trials in an environment and collects their figures.
type benchmark struct {
	environment
	options
	round           int // from 1
	figures         figures
	baselineFigures figures // with --baseline; index i is from the same round as in figures
	failures        []string
}

// figures holds one value per round, by a name such as "relay/sidepost/rate".
type figures map[string][]float64

func (f figures) add(values map[string]float64) {
	for name, value := range values {
		f[name] = append(f[name], value)
	}
}

// A trial is one run of one system under test.
type trial struct {
	name    string
	figures map[string]float64
}

func (t trial) record(figure string, value float64) { t.figures[t.name+"/"+figure] = value }

func (t trial) recordRate(w measurement) { t.record("rate", w.getRate()) }

func (t trial) recordRateAndCPU(w measurement) {
	t.recordRate(w)
	t.record("cpu", w.getCPUMicrosPerEvent())
}

func (t trial) recordStageRates(intake, dispatch measurement) {
	t.record("intake", intake.getRate())
	t.record("dispatch", dispatch.getRate())
}

func (t trial) recordLatencies(p50, p99 float64) {
	t.record("p50", p50)
	t.record("p99", p99)
}

// runTrial keeps a trial's figures only if it passed its checks. A failure does not end the
// benchmark. With --baseline it runs the trial once for each binary.
func (b *benchmark) runTrial(name string, run func(trial)) {
	if b.baselineBinary != "" {
		b.runTrialPair(name, run)
		return
	}
	b.figures.add(b.executeTrial(name, "", run))
}

// executeTrial returns the trial's figures, or nil if it failed. logSuffix follows name in the log.
func (b *benchmark) executeTrial(name, logSuffix string, run func(trial)) map[string]float64 {
	if b.ctx.Err() != nil {
		return nil
	}
	t, start := trial{name, map[string]float64{}}, time.Now()
	if err := catchFailure(func() { run(t) }); b.ctx.Err() != nil {
		return nil
	} else if err != nil {
		b.failures = append(b.failures, fmt.Sprintf("%s%s: %v", name, logSuffix, err))
		fmt.Fprintf(os.Stderr, "FAILED %s%s: %v\n", name, logSuffix, err)
		return nil
	}
	for _, figure := range slices.Sorted(maps.Keys(t.figures)) {
		fmt.Fprintf(os.Stderr, "%5.1f s  %-50s %s\n", time.Since(start).Seconds(), figure+logSuffix,
			formatNumber(t.figures[figure]))
	}
	return t.figures
}

// runReferenceTrial is runTrial for a trial that measures no Sidepost binary.
func (b *benchmark) runReferenceTrial(name string, run func(trial)) {
	if b.baselineBinary == "" {
		b.runTrial(name, run)
	}
}

// runPeerTrial is runTrial for Debezium and River.
func (b *benchmark) runPeerTrial(name string, run func(trial)) {
	if !b.noPeers {
		b.runTrial(name, run)
	}
}

// scaleSize returns size in a full run, a third of it with --quick, and two thirds with --baseline.
func (b *benchmark) scaleSize(size int) int {
	if b.quick {
		return size / 3
	}
	if b.baselineBinary != "" {
		return size * 2 / 3
	}
	return size
}

// newLatencyWorkload returns a workload that lasts 4 s at ratePerSecond, with at least 100 events.
func (b *benchmark) newLatencyWorkload(ratePerSecond int) workload {
	return newStandardWorkload(warmUpEventCount + b.scaleSize(max(100, 4*ratePerSecond)))
}
