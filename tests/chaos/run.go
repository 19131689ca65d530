package chaos

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sync/errgroup"

	"sidepost/tests/support/harness"
)

// Run is one service under test, with its servers, replicas and load.
type Run struct {
	Options
	Directory  string // holds the topology files, the logs and the private servers
	Database   *harness.Database
	KafkaAdmin *kadm.Client
	// Replicas has ReplicaCount entries and then the spare, which runs only during a scale-up fault.
	Replicas []*Replica

	cleanups               []func()
	postgres, kafka        *harness.Server // nil with SharedServers
	sidecarPostgresAddress string          // host:port of Postgres or of PgBouncer
	brokers                string
	sidecarBrokers         string
	kafkaProxy             *harness.Proxy // set only for a single private broker
	topics                 [2]string

	startTime      time.Time // of the load, or of the run until the load starts
	committedCount atomic.Int64
	faultCount     atomic.Int64
	// faultMutex is read-locked by each fault in progress, and write-locked by RunWithoutFaults.
	faultMutex   sync.RWMutex
	observations *observations
	result       Result
}

// Execute performs one run. An error means that the history could not be verified. The replicas'
// logs are kept after an error or a violation.
func Execute(ctx context.Context, options Options) (result Result, err error) {
	r := &Run{Options: options, observations: newObservations(), startTime: time.Now()}
	if r.Directory, err = os.MkdirTemp("", "sidepost-chaos."); err != nil {
		return result, err
	}
	defer func() {
		for _, cleanup := range slices.Backward(r.cleanups) {
			cleanup()
		}
		if err == nil && len(result.Violations) == 0 && !r.IsVerbose {
			err = os.RemoveAll(r.Directory)
		} else {
			log.Printf("the replicas' logs are in %s", r.Directory)
		}
	}()
	for _, step := range []Step{
		startPostgres, startKafka, createTopics, createReplicas, preloadRetainedEvents,
		r.Scenario.BeforeReplicas, startReplicas, waitForStableGroup,
		r.Scenario.BeforeLoad, runLoad, verifyHistory, r.Scenario.AfterLoad,
	} {
		if step != nil && err == nil {
			err = step(ctx, r)
		}
	}
	r.result.Violations = r.observations.getViolations()
	return r.result, err
}

// AddCleanup registers a function that runs at the end of the run, in reverse order.
func (r *Run) AddCleanup(cleanup func(context.Context) error) {
	r.cleanups = append(r.cleanups, func() {
		if err := cleanup(context.Background()); err != nil {
			log.Printf("cleanup failed: %v", err)
		}
	})
}

// Logf logs a line with the time since the start of the load.
func (r *Run) Logf(format string, args ...any) {
	log.Printf("%5.1fs %s", time.Since(r.startTime).Seconds(), fmt.Sprintf(format, args...))
}

func createReplicas(_ context.Context, r *Run) error {
	for index := range r.ReplicaCount + 1 {
		replica, err := newReplica(r, index)
		if err != nil {
			return err
		}
		r.Replicas = append(r.Replicas, replica)
		r.cleanups = append(r.cleanups, replica.postgresProxy.Close, replica.Sidecar.Kill, replica.crashApplication)
	}
	return nil
}

func preloadRetainedEvents(ctx context.Context, r *Run) error {
	if r.RetainedEventCount == 0 {
		return nil
	}
	log.Printf("preloading %d retained events into the outbox and the inbox", r.RetainedEventCount)
	if _, err := r.Replicas[0].Sidecar.RunCommand(ctx, "migrate"); err != nil {
		return err
	}
	return harness.PreloadRetainedRows(ctx, r.Database.URL, "retained", r.RetainedEventCount)
}

func startReplicas(ctx context.Context, r *Run) error {
	for _, replica := range r.Replicas[:r.ReplicaCount] {
		if err := replica.start(); err != nil {
			return err
		}
	}
	for _, replica := range r.Replicas[:r.ReplicaCount] {
		if err := replica.Sidecar.WaitUntilReady(ctx); err != nil {
			return fmt.Errorf("starting %s: %w", replica.Sidecar.Name, err)
		}
	}
	return nil
}

// waitForStableGroup excludes the consumer group's first rebalance from the reported latencies.
func waitForStableGroup(ctx context.Context, r *Run) error {
	return harness.WaitUntil(ctx, progressTimeout, 200*time.Millisecond, func(ctx context.Context) error {
		groups, err := r.KafkaAdmin.DescribeGroups(ctx, r.Database.Name)
		group := groups[r.Database.Name]
		if err == nil && (group.State != "Stable" || len(group.Members) != r.ReplicaCount) {
			err = fmt.Errorf("the consumer group is %s with %d members, expected Stable with %d",
				group.State, len(group.Members), r.ReplicaCount)
		}
		return err
	})
}

// runLoad runs the writers, the faults, the monitors and Scenario.DuringLoad, and returns when all
// have ended.
func runLoad(ctx context.Context, r *Run) error {
	r.startTime = time.Now()
	if r.IsVerbose {
		progressContext, stopProgress := context.WithCancel(ctx)
		r.cleanups = append(r.cleanups, stopProgress) // it also covers the clearing of the backlog
		go logProgress(progressContext, r)
	}
	defer r.startMonitors(ctx)()
	loadContext, stopLoad := context.WithTimeout(ctx, r.Duration)
	defer stopLoad()
	var writers sync.WaitGroup
	for index := range uint64(r.WriterCount) {
		w := writer{run: r, random: rand.New(rand.NewPCG(r.Seed, 1+index))}
		writers.Go(func() { w.writeEvents(loadContext) })
	}
	group, groupContext := errgroup.WithContext(ctx)
	group.Go(func() error { return r.injectFaults(ctx, loadContext) })
	if r.Scenario.DuringLoad != nil {
		group.Go(func() error {
			defer stopLoad()
			return r.Scenario.DuringLoad(groupContext, r)
		})
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return err // without waiting: a writer may be blocked on a frozen server until the cleanup
	}
	writers.Wait()
	r.result.Duration = min(r.Duration, time.Since(r.startTime))
	return ctx.Err()
}
