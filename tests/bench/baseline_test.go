package main

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestBaselineRatioIsTheMedianOfTheRoundsRatios(t *testing.T) {
	text := compareWithBaseline(
		figures{"a/rate": {80, 200, 240}, "b/intake": {95}, "a/cpu": {1}},
		figures{"a/rate": {100, 100, 300}, "b/intake": {100}, "a/cpu": {2}},
	).renderMarkdown()
	for _, expected := range []string{"| 0.8× | ≥ 0.9×: **missed** |", "| 0.95× | ≥ 0.9×: met |"} {
		if !strings.Contains(text, expected) {
			t.Errorf("no %q in:\n%s", expected, text)
		}
	}
	if strings.Contains(text, "a/cpu") {
		t.Errorf("a figure that is not a throughput is compared:\n%s", text)
	}
}

func TestBaselineTrialsAlternateAndAFailureDiscardsItsPair(t *testing.T) {
	b := &benchmark{
		environment: environment{ctx: t.Context(), binary: "new"}, options: options{baselineBinary: "old"},
		figures: figures{}, baselineFigures: figures{},
	}
	var binaries []string
	for b.round = 1; b.round <= 3; b.round++ {
		b.runTrial("a", func(t trial) {
			binaries = append(binaries, b.binary)
			if b.round == 3 && b.binary == "old" {
				failf("injected failure")
			}
			t.record("rate", float64(len(binaries)))
		})
	}
	if expected := []string{"old", "new", "new", "old", "old", "new"}; !slices.Equal(binaries, expected) {
		t.Errorf("the binaries ran in the order %v, expected %v", binaries, expected)
	}
	actual, expected := []figures{b.figures, b.baselineFigures}, []figures{{"a/rate": {2, 3}}, {"a/rate": {1, 4}}}
	if !reflect.DeepEqual(actual, expected) || len(b.failures) != 1 {
		t.Errorf("figures %v and failures %q, expected %v and one failure", actual, b.failures, expected)
	}
}
