package main

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sidepost/tests/support/harness"
)

func TestPayloadIsJSONOfTheGivenSizeAndContainsItsIndex(t *testing.T) {
	for _, size := range []int{100, 256, 500_000} {
		payload := workload{payloadBytes: size}.buildPayload(123_456)
		if len(payload) != size || !json.Valid(payload) || parseEventIndex(payload) != 123_456 {
			t.Errorf("%d bytes: got %d: %.60s", size, len(payload), payload)
		}
	}
}

func TestReportComparesMediansWithTargets(t *testing.T) {
	text := newReport("", options{}, figures{
		"relay/sidepost/rate": {290_000, 900_000, 100_000},
		"relay/debezium/rate": {100_000},
		"relay/bare/rate":     {400_000},
		"idle/memory":         {41},
	}, nil).renderMarkdown()
	for _, expected := range []string{
		"| 290,000 ±138% | Debezium, tuned: 100,000 | 2.9× | ≥ 3×: **missed** |",
		"| bare loop: 400,000 | 0.725× | ≥ 0.7×: met |",
		"| Memory (MB) | 41 |  |  | ≤ 40: **missed** |",
	} {
		if !strings.Contains(text, expected) {
			t.Errorf("no %q in:\n%s", expected, text)
		}
	}
	if strings.Contains(text, "≥ 5×") {
		t.Errorf("a target whose baseline was not measured is evaluated:\n%s", text)
	}
}

func TestOnlyCompleteTablesAreRewritten(t *testing.T) {
	r := newReport("", options{}, figures{
		"idle/cpu": {0.1}, "idle/queries": {5}, "idle/memory": {30}, "relay/sidepost/rate": {1},
	}, nil)
	const relay = "<!-- bench: Relay -->\nold\n<!-- end -->\nprose\n"
	actual := r.rewritePage(relay + "<!-- bench: Idle -->\nold\n<!-- end -->\n")
	if !strings.HasPrefix(actual, relay) || strings.Count(actual, "old") != 1 ||
		!strings.Contains(actual, "| Memory (MB) | 30 |") {
		t.Errorf("got:\n%s", actual)
	}
}

func TestThePageHasAMarkerForEveryTable(t *testing.T) {
	page := string(must(os.ReadFile(filepath.Join(harness.GetRepositoryRoot(), "docs/performance.md"))))
	for _, s := range listSections() {
		if !strings.Contains(page, "<!-- bench: "+s.name+" -->") {
			t.Errorf("no marker for %s", s.name)
		}
	}
}

func TestChartIsWellFormedAndRequiresEveryFigure(t *testing.T) {
	f := figures{}
	if _, isComplete := renderChart(f); isComplete {
		t.Error("a chart without figures is reported as complete")
	}
	for _, p := range panels {
		for _, b := range p.bars {
			f[b.figure] = []float64{1234}
		}
	}
	svg, isComplete := renderChart(f)
	if err := xml.Unmarshal([]byte(svg), new(struct{})); err != nil || !isComplete ||
		!strings.Contains(svg, ">1,230<") {
		t.Errorf("complete: %v, error: %v:\n%s", isComplete, err, svg)
	}
}

func TestInvalidOptionsAreNamedInTheError(t *testing.T) {
	for arguments, expected := range map[string]string{
		"--only relay,rely":         `unknown measure "rely"`,
		"--quick --write-docs":      "full-length",
		"relay":                     `unexpected argument "relay"`,
		"--baseline b --only idle":  `remove "idle" from --only`,
		"--baseline b --write-docs": "full-length",
	} {
		if _, err := parseOptions(strings.Fields(arguments)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", arguments, err, expected)
		}
	}
}
