package main

import (
	"maps"
	"path"
	"slices"
)

// The measures of --baseline without --only.
const defaultComparedMeasures = "relay,inbox,end-to-end,hot-key,commit"

// The last name elements of the figures that are throughputs.
var throughputFigures = []string{"rate", "relay", "intake", "dispatch"}

// baselineTarget is the lowest ratio to the baseline that is not reported as a regression.
var baselineTarget = atLeastTimes(0.9)

// runTrialPair runs a trial on the measured binary and on the baseline, consecutively. The order
// alternates between rounds. If either fails, both results are discarded, so rounds stay paired.
func (b *benchmark) runTrialPair(name string, run func(trial)) {
	measuredBinary := b.binary
	defer func() { b.binary = measuredBinary }()
	binaries := [2]string{measuredBinary, b.baselineBinary}
	logSuffixes := [2]string{"", " (baseline)"}
	var results [2]map[string]float64
	for _, index := range []int{b.round % 2, 1 - b.round%2} {
		b.binary = binaries[index]
		results[index] = b.executeTrial(name, logSuffixes[index], run)
	}
	if results[0] != nil && results[1] != nil {
		b.figures.add(results[0])
		b.baselineFigures.add(results[1])
	}
}

// compareWithBaseline returns one row per throughput figure. Its ratio is the median of the rounds'
// ratios, which cancels variation in machine speed between rounds.
func compareWithBaseline(measured, baseline figures) table {
	comparison, ratios := table{Name: "Throughput against the baseline"}, figures{}
	for _, name := range slices.Sorted(maps.Keys(measured)) {
		if !slices.Contains(throughputFigures, path.Base(name)) {
			continue
		}
		for round, value := range measured[name] {
			ratios[name] = append(ratios[name], value/baseline[name][round])
		}
		compared := result{
			Measure: name, Unit: "per second", Sidepost: measured.summarize(name),
			Against: "baseline", Other: baseline.summarize(name), Ratio: ratios.summarize(name).Median,
		}
		compared.checkTarget(baselineTarget)
		comparison.Rows = append(comparison.Rows, compared)
	}
	return comparison
}
