// Bench measures Sidepost beside Debezium and River. Run it through scripts/bench;
// docs/performance.md describes the method.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"sidepost/tests/support/harness"
)

type options struct {
	quick, json, noPeers, writeDocs bool
	roundCount                      int
	baselineBinary                  string
	selectedMeasures                []measure
}

func parseOptions(arguments []string) (o options, err error) {
	flags := flag.NewFlagSet("scripts/bench", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&o.quick, "quick", false, "")
	flags.BoolVar(&o.json, "json", false, "")
	flags.BoolVar(&o.noPeers, "no-peers", false, "")
	flags.BoolVar(&o.writeDocs, "write-docs", false, "")
	flags.IntVar(&o.roundCount, "runs", 0, "")
	flags.StringVar(&o.baselineBinary, "baseline", "", "")
	only := flags.String("only", "", "")
	switch err := flags.Parse(arguments); {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.roundCount < 0:
		return o, fmt.Errorf("--runs must be at least 1, not %d", o.roundCount)
	case o.writeDocs && (o.quick || o.noPeers || o.baselineBinary != ""):
		return o, errors.New("--write-docs requires full-length runs with the peers; " +
			"remove --quick, --no-peers and --baseline")
	}
	defaultRoundCount, maxTier := 3, inFullRun
	if o.quick {
		defaultRoundCount, maxTier = 1, inQuickRun
	}
	o.roundCount = cmp.Or(o.roundCount, defaultRoundCount)
	if o.baselineBinary != "" {
		o.noPeers = true
		*only = cmp.Or(*only, defaultComparedMeasures)
	}
	var measureNames []string
	for _, m := range measures {
		measureNames = append(measureNames, m.name)
		if *only == "" && m.tier <= maxTier || slices.Contains(strings.Split(*only, ","), m.name) {
			o.selectedMeasures = append(o.selectedMeasures, m)
		}
	}
	for name := range strings.SplitSeq(*only, ",") {
		if *only != "" && !slices.Contains(measureNames, name) {
			return o, fmt.Errorf("unknown measure %q in --only; expected one of %s", name, strings.Join(measureNames, ", "))
		}
	}
	for _, m := range o.selectedMeasures {
		if o.baselineBinary != "" && !m.isThroughput {
			return o, fmt.Errorf("--baseline compares throughput only; remove %q from --only", m.name)
		}
	}
	return o, nil
}

func main() {
	o, err := parseOptions(os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "bench: %v; see --help\n", err)
		os.Exit(2)
	}
	debug.SetGCPercent(400) // River and the clients share the cores with the measured processes
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	b := &benchmark{environment: environment{ctx: ctx, binary: os.Getenv("SIDEPOST_BIN")}, options: o,
		figures: figures{}, baselineFigures: figures{}}
	err = catchFailure(b.run)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *benchmark) run() {
	if b.baselineBinary != "" {
		b.baselineBinary = must(filepath.Abs(must(exec.LookPath(b.baselineBinary))))
	}
	panicOnError(os.Chdir(harness.GetRepositoryRoot()))
	b.directory = must(os.MkdirTemp("", "sidepost-bench."))
	panicOnError(os.Chmod(b.directory, 0o711)) // Postgres may run as another user
	defer b.close()
	b.start()
	b.warmUpBroker()
	machine, start := b.describeMachine(), time.Now()
	// Each round runs every system once, so that variation in machine speed affects them equally.
	for b.round = 1; b.round <= b.roundCount; b.round++ {
		fmt.Fprintf(os.Stderr, "==> round %d of %d, after %s\n", b.round, b.roundCount,
			time.Since(start).Round(time.Second))
		for _, m := range b.selectedMeasures {
			if m.runsEveryRound || b.baselineBinary != "" || b.round == b.roundCount {
				m.run(b)
			}
		}
	}

	r := newReport(machine, b.options, b.figures, b.failures)
	if b.baselineBinary != "" {
		r.Tables = []table{compareWithBaseline(b.figures, b.baselineFigures)}
		r.BaselineFigures = b.baselineFigures
	}
	if b.json {
		fmt.Printf("%s\n", must(json.MarshalIndent(r, "", "  ")))
	} else {
		fmt.Print(r.renderMarkdown())
	}
	if b.writeDocs {
		panicOnError(r.writeDocs())
	}
	panicOnError(b.ctx.Err()) // after the report, so that an interrupted run prints its figures
	if len(b.failures) > 0 {
		failf("%d trials failed; the logs are in %s", len(b.failures), b.directory)
	}
	b.close()
	panicOnError(os.RemoveAll(b.directory))
}
