// The command line of package upgrade. Start it with scripts/test-upgrade.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"sidepost/tests/upgrade"
)

// timeoutPerRetainedRow extends the timeout for migration steps that scan the retained rows.
const timeoutPerRetainedRow = 100 * time.Microsecond

func main() {
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	options, err := parseArguments(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "test-upgrade:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	result, err := upgrade.Execute(ctx, options)
	if err != nil {
		fmt.Printf("the upgrade failed: %v\n", err)
		for _, violation := range result.Violations {
			fmt.Printf("  %s: %s\n", violation.Kind, violation.Detail)
		}
		os.Exit(1)
	}
	fmt.Print(result)
	if len(result.Violations) > 0 {
		os.Exit(1)
	}
}

func parseArguments(arguments []string) (upgrade.Options, error) {
	options := upgrade.NewDefaultOptions(os.Getenv("SIDEPOST_PREVIOUS_BIN"), os.Getenv("SIDEPOST_BIN"))
	flags := flag.NewFlagSet("scripts/test-upgrade", flag.ExitOnError)
	options.Load.RegisterFlags(flags)
	retainedCount := flags.Int("retained", 0, "finished rows to preload: half in the outbox, half in the inbox")
	flags.DurationVar(&options.OpenTransactionDuration, "open-transaction", options.OpenTransactionDuration,
		"how long a publish stays uncommitted during the first step")
	flags.DurationVar(&options.StepDuration, "step-duration", options.StepDuration,
		"how long the load and the faults run after each replica is replaced")
	flags.IntVar(&options.PausedOutboxStep, "paused-outbox-step", options.PausedOutboxStep,
		"the step of the first upgrade, from 1 to 3, during which the outbox is paused")
	if err := flags.Parse(arguments); err != nil {
		return options, err
	}
	options.Load.RetainedEventCount = (*retainedCount + 1) / 2
	options.Timeout += time.Duration(*retainedCount) * timeoutPerRetainedRow
	switch {
	case flags.NArg() > 0:
		return options, fmt.Errorf("unknown argument %q; see --help", flags.Arg(0))
	case options.CurrentBinary == "":
		return options, errors.New("SIDEPOST_BIN is not set; scripts/test-upgrade sets it")
	case *retainedCount < 0 || *retainedCount > 1_000_000_000:
		return options, errors.New("--retained must be from 0 to 1000000000")
	case options.OpenTransactionDuration < 2*time.Second || options.OpenTransactionDuration > 10*time.Minute:
		return options, errors.New("--open-transaction must be from 2s to 10m")
	case options.StepDuration < 0 || options.StepDuration > 10*time.Minute:
		return options, errors.New("--step-duration must be from 0s to 10m")
	case options.PausedOutboxStep < 1 || options.PausedOutboxStep > options.Load.ReplicaCount:
		return options, errors.New("--paused-outbox-step must be from 1 to 3")
	}
	return options, options.Load.Validate()
}
