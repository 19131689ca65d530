package main

import (
	"fmt"
	"html"
	"strings"
)

type bar struct{ label, figure string }

// Each panel has its own scale, which starts at zero. Its first bar is Sidepost.
type panel struct {
	title string
	bars  []bar
}

func buildRelayBars(prefix, figure string) []bar {
	return []bar{
		{"Sidepost", prefix + "/sidepost/" + figure},
		{"Debezium, tuned", prefix + "/debezium/" + figure},
		{"Debezium, defaults", prefix + "/debezium-defaults/" + figure},
	}
}

var panels = []panel{
	{"Relay backlog drain, events/s (higher is better)", buildRelayBars("relay", "rate")},
	{"CPU per relayed event, µs (lower is better)", buildRelayBars("relay", "cpu")},
	{"Queued to acked, events/s (higher is better)",
		[]bar{{"Sidepost", "queued/sidepost/dispatch"}, {"River, tuned", "queued/river/dispatch"}}},
	{"Commit to Kafka at 1,000/s, p50 ms (lower is better)", buildRelayBars("latency/1000", "p50")[:2]},
	{"Kafka to acked, events/s (higher is better)",
		[]bar{{"Sidepost", "kafka-to-ack/sidepost/rate"}, {"River, tuned", "kafka-to-ack/river/rate"}}},
	{"Resident memory, MB (lower is better)",
		[]bar{{"Sidepost", "relay/sidepost/memory"}, {"Debezium, defaults", "relay/debezium-defaults/memory"}}},
}

// renderChart draws the headline figures as SVG, two panels per row.
func renderChart(f figures) (svg string, isComplete bool) {
	const panelWidth, labelWidth, barWidth, barPitch, titleHeight, margin = 440, 130, 220, 24, 44, 20
	var body strings.Builder
	top := 0
	for i, p := range panels {
		left, maxValue := margin+i%2*panelWidth, 0.0
		for _, b := range p.bars {
			if f.summarize(b.figure) == nil {
				return "", false
			}
			maxValue = max(maxValue, f.summarize(b.figure).Median)
		}
		fmt.Fprintf(&body, `<text x="%d" y="%d" font-weight="bold">%s</text>`+"\n",
			left, top+titleHeight-12, html.EscapeString(p.title))
		for j, b := range p.bars {
			y, value, color := top+titleHeight+j*barPitch, f.summarize(b.figure).Median, "#9aa5b1"
			if j == 0 {
				color = "#1f6feb"
			}
			length := max(1, int(barWidth*value/maxValue))
			fmt.Fprintf(&body, `<text x="%d" y="%d">%s</text>`, left, y+13, b.label)
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="17" rx="2" fill="%s"/>`,
				left+labelWidth, y, length, color)
			fmt.Fprintf(&body, `<text x="%d" y="%d">%s</text>`+"\n", left+labelWidth+length+6, y+13, formatNumber(value))
		}
		if i%2 == 1 {
			top += titleHeight + len(p.bars)*barPitch
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" role="img" `+
		`font-family="sans-serif" font-size="12.5" fill="#1f2328">
<title>Sidepost beside Debezium and River</title>
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
%s</svg>
`, 2*panelWidth+margin, top+margin, &body), true
}
