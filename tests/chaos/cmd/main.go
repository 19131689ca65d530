// The command line of package chaos. Start it with scripts/chaos.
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

	"sidepost/tests/chaos"
)

func main() {
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	runs, err := parseArguments(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var totals chaos.Totals
	verifiedCount := 0
	for _, options := range runs {
		log.Print("starting ", options)
		if result, err := chaos.Execute(ctx, options); err != nil {
			fmt.Printf("%s\n  could not be verified: %v\n", options, err)
		} else {
			fmt.Printf("%s\n%s", options, result)
			totals.Add(result.Totals)
			verifiedCount++
		}
		if ctx.Err() != nil {
			break
		}
	}
	if len(runs) > 1 {
		fmt.Printf("total of %d seeds, out of %d\n%s", verifiedCount, len(runs), totals)
	}
	if verifiedCount < len(runs) || len(totals.Violations) > 0 {
		os.Exit(1)
	}
}

func parseArguments(arguments []string) ([]chaos.Options, error) {
	options := chaos.NewDefaultOptions(os.Getenv("SIDEPOST_BIN"))
	flags := flag.NewFlagSet("scripts/chaos", flag.ExitOnError)
	options.RegisterFlags(flags)
	flags.DurationVar(&options.Duration, "duration", options.Duration, "how long to write events and inject faults")
	flags.IntVar(&options.ReplicaCount, "replicas", options.ReplicaCount, "replicas, before scaling")
	flags.BoolVar(&options.HasSurvivor, "survivor", false, "never terminate the first replica, to measure its memory")
	isCampaign := flags.Bool("campaign", false, fmt.Sprintf(
		"run consecutive seeds from --seed, %s each, alternating one broker, three brokers and PgBouncer",
		chaos.CampaignRunDuration))
	seedCount := flags.Uint64("seeds", 12, "the number of seeds in a campaign")
	if err := flags.Parse(arguments); err != nil {
		return nil, err
	}
	options.HasSurvivor = options.HasSurvivor || *isCampaign // BuildCampaign sets it for even seeds
	switch err := options.Validate(); {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unknown argument %q; see --help", flags.Arg(0))
	case err != nil:
		return nil, err
	case *seedCount < 1 || *seedCount > 10_000:
		return nil, errors.New("--seeds must be from 1 to 10000")
	case *isCampaign:
		return chaos.BuildCampaign(options, *seedCount), nil
	}
	return []chaos.Options{options}, nil
}
