// Package chaos runs replicas of one service under load and a seeded schedule of faults, and
// checks the delivery guarantees. Each replica has its own binary, replaceable during the load.
//
// To extend it, add a FaultKind to AllFaults, a Monitor for an invariant that must hold throughout
// the load, or a Scenario for a sequence of steps, as package upgrade does.
package chaos

import (
	"context"
	"fmt"
	"time"

	"sidepost/tests/support/harness"
)

// Options configures one run.
type Options struct {
	Binary string // the initial binary of every replica
	Seed   uint64
	// Duration is how long events are written and faults injected. With Scenario.DuringLoad it is
	// only an upper bound.
	Duration        time.Duration
	MaxEventCount   int64   // if not 0, the writers stop at this many events
	EventsPerSecond float64 // 0: unlimited
	WriterCount     int
	KeyCount        int
	ReplicaCount    int
	Handlers        []Handler
	InjectHangs     bool // handlers also exceed their deadline, in addition to nacks and rollbacks
	Faults          []FaultKind
	FaultInterval   time.Duration // the mean time between the starts of two faults
	HasSurvivor     bool          // no fault terminates the first replica's process
	BrokerCount     int
	UsePgBouncer    bool
	// RetainedEventCount finished events are preloaded into the outbox, and as many into the inbox.
	RetainedEventCount int
	IsVerbose          bool // logs the progress, and keeps the replicas' logs
	// SharedServers, if set, replaces the private servers. Faults must then target replicas only.
	SharedServers *harness.Environment
	Monitors      []Monitor
	Scenario      Scenario
}

// Monitor observes a run from the start of the load until ctx is done. It reports with
// Run.AddViolation.
type Monitor func(ctx context.Context, run *Run)

// Step is a part of a run. An error aborts the run.
type Step func(ctx context.Context, run *Run) error

// Scenario holds optional hooks, which a run calls in the order of the fields.
type Scenario struct {
	// EditTopology modifies the topology of each replica.
	EditTopology func(run *Run, topology *Topology)
	// BeforeReplicas runs when the servers, topics and topology files exist.
	BeforeReplicas Step
	// BeforeLoad runs when the replicas are ready.
	BeforeLoad Step
	// DuringLoad runs concurrently with the writers and the faults, which stop when it returns.
	DuringLoad Step
	// AfterLoad runs when the backlog has cleared and the replicas have stopped.
	AfterLoad Step
}

// NewDefaultOptions returns the defaults of scripts/chaos.
func NewDefaultOptions(binary string) Options {
	return Options{
		Binary: binary, Seed: 1, Duration: time.Minute, EventsPerSecond: 1200, WriterCount: 16,
		KeyCount: 1000, ReplicaCount: 3, InjectHangs: true,
		Handlers: []Handler{ExactlyOnceStreamHandler, ExactlyOnceCallbackHandler, PlainAckHandler},
		Faults:   AllFaults, FaultInterval: 4 * time.Second, BrokerCount: 1,
	}
}

// String returns the arguments of scripts/chaos that differ between the runs of a campaign.
func (o Options) String() string {
	text := fmt.Sprintf("--seed %d --duration %s --brokers %d", o.Seed, o.Duration, o.BrokerCount)
	if o.UsePgBouncer {
		text += " --pgbouncer"
	}
	if o.HasSurvivor {
		text += " --survivor"
	}
	return text
}

// CampaignRunDuration is the Duration of each run of a campaign.
const CampaignRunDuration = 150 * time.Second

// BuildCampaign returns the options of seedCount runs with consecutive seeds from first.Seed. The
// seed determines BrokerCount, UsePgBouncer and HasSurvivor.
func BuildCampaign(first Options, seedCount uint64) (runs []Options) {
	for offset := range seedCount {
		options := first
		options.Seed, options.Duration, options.BrokerCount = first.Seed+offset, CampaignRunDuration, 1
		if options.Seed%3 == 2 {
			options.BrokerCount = 3
		}
		options.UsePgBouncer, options.HasSurvivor = options.Seed%3 == 0, options.Seed%2 == 0
		runs = append(runs, options)
	}
	return runs
}
