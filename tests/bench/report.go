package main

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A report compares the figures with the targets. Its exported fields are the --json output.
type report struct {
	Machine         string   `json:"machine"`
	Quick           bool     `json:"quick"`
	Tables          []table  `json:"tables"`
	Figures         figures  `json:"figures"`
	BaselineFigures figures  `json:"baseline_figures,omitempty"`
	Failures        []string `json:"failures"`
}

type table struct {
	Name       string   `json:"name"`
	Rows       []result `json:"rows"`
	isComplete bool     // no figure is missing
}

// A result is a row with its figures.
type result struct {
	Measure  string   `json:"measure"`
	Unit     string   `json:"unit"`
	Sidepost *summary `json:"sidepost"`
	Against  string   `json:"against,omitempty"`
	Other    *summary `json:"other,omitempty"`
	Ratio    float64  `json:"ratio,omitempty"`
	Target   string   `json:"target,omitempty"`
	Met      *bool    `json:"met,omitempty"`
}

type summary struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

// summarize returns nil for a figure that was not measured.
func (f figures) summarize(name string) *summary {
	values := slices.Sorted(slices.Values(f[name]))
	n := len(values)
	if n == 0 {
		return nil
	}
	return &summary{(values[(n-1)/2] + values[n/2]) / 2, values[0], values[n-1]}
}

func newReport(machine string, o options, f figures, failures []string) report {
	r := report{Machine: machine, Quick: o.quick, Figures: f, Failures: append([]string{}, failures...)}
	for _, section := range listSections() {
		t := table{Name: section.name, isComplete: true}
		for _, row := range section.rows {
			result := row.evaluate(f)
			if result.Sidepost != nil {
				t.Rows = append(t.Rows, result)
			}
			t.isComplete = t.isComplete && result.Sidepost != nil && (row.otherFigure == "" || result.Other != nil)
		}
		if len(t.Rows) > 0 {
			r.Tables = append(r.Tables, t)
		}
	}
	return r
}

func (r row) evaluate(f figures) result {
	evaluated := result{Measure: r.measure, Unit: r.unit, Sidepost: f.summarize(r.sidepostFigure),
		Other: f.summarize(r.otherFigure)}
	if evaluated.Sidepost == nil {
		return evaluated
	}
	if evaluated.Other != nil {
		evaluated.Against, evaluated.Ratio = r.otherLabel, evaluated.Sidepost.Median/evaluated.Other.Median
	}
	if r.target != noTarget && (!r.target.isRelative || evaluated.Other != nil) {
		evaluated.checkTarget(r.target)
	}
	return evaluated
}

// checkTarget sets Target and Met.
func (r *result) checkTarget(t target) {
	value := r.Sidepost.Median
	if t.isRelative {
		value = r.Ratio
	}
	isMet := value >= t.bound
	if t.isUpperBound {
		isMet = value <= t.bound
	}
	r.Target, r.Met = t.String(), &isMet
}

func (t target) String() string {
	text := "≥ "
	if t.isUpperBound {
		text = "≤ "
	}
	text += formatNumber(t.bound)
	if t.isRelative {
		text += "×"
	}
	return text
}

// formatNumber rounds to three significant digits, and adds thousands separators.
func formatNumber(value float64) string {
	rounded := must(strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64))
	text := strconv.FormatFloat(rounded, 'f', -1, 64)
	for index := len(text) - 3; rounded >= 1000 && index > 0; index -= 3 {
		text = text[:index] + "," + text[index:]
	}
	return text
}

// String formats the median, with half the range as a percentage.
func (s *summary) String() string {
	if s.Min == s.Max {
		return formatNumber(s.Median)
	}
	return fmt.Sprintf("%s ±%.0f%%", formatNumber(s.Median), math.Ceil(50*(s.Max-s.Min)/s.Median))
}

func (t table) renderMarkdown() string {
	var text strings.Builder
	text.WriteString("| Measure | Sidepost | Against | Ratio | Target |\n|---|--:|--:|--:|---|\n")
	for _, r := range t.Rows {
		var against, ratio, target string
		if r.Other != nil {
			against, ratio = fmt.Sprintf("%s: %s", r.Against, r.Other), formatNumber(r.Ratio)+"×"
		}
		if r.Met != nil {
			target = r.Target + map[bool]string{true: ": met", false: ": **missed**"}[*r.Met]
		}
		fmt.Fprintf(&text, "| %s (%s) | %s | %s | %s | %s |\n", r.Measure, r.Unit, r.Sidepost, against, ratio, target)
	}
	return text.String()
}

func (r report) renderMarkdown() string {
	text := r.Machine + "\n"
	if r.Quick {
		text += "A quick run: most backlogs are a third as long, and there is a tenth of the retained rows.\n"
	}
	for _, t := range r.Tables {
		text += fmt.Sprintf("\n## %s\n\n%s", t.Name, t.renderMarkdown())
	}
	for _, failure := range r.Failures {
		text += "\nFAILED " + failure + "\n"
	}
	return text
}

// rewritePage replaces the text between <!-- bench: NAME --> and <!-- end -->. A table with a
// missing figure is not replaced.
func (r report) rewritePage(page string) string {
	blocks := map[string]string{"machine": r.Machine + ".\n"}
	for _, t := range r.Tables {
		if t.isComplete {
			blocks[t.Name] = t.renderMarkdown()
		}
	}
	blockPattern := regexp.MustCompile(`(?s)(<!-- bench: (.*?) -->\n).*?<!-- end -->`)
	return blockPattern.ReplaceAllStringFunc(page, func(old string) string {
		match := blockPattern.FindStringSubmatch(old)
		if block, found := blocks[match[2]]; found {
			return match[1] + block + "<!-- end -->"
		}
		return old
	})
}

func (r report) writeDocs() error {
	const pagePath, chartPath = "docs/performance.md", "docs/performance.svg"
	page, err := os.ReadFile(pagePath)
	if err != nil {
		return err
	}
	if svg, isComplete := renderChart(r.Figures); isComplete {
		if err := os.WriteFile(chartPath, []byte(svg), 0o644); err != nil {
			return err
		}
	}
	return os.WriteFile(pagePath, []byte(r.rewritePage(string(page))), 0o644)
}
