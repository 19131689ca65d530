package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"sidepost/tests/support/harness"
)

// fault is one entry of a schedule.
type fault struct {
	FaultKind
	targetIndex int           // of the replica or broker, from 0
	startOffset time.Duration // from the start of the load
	duration    time.Duration
}

// getTargetName is equal for faults that must not overlap.
func (f fault) getTargetName() string {
	switch f.scope {
	case postgresScope:
		return "postgres"
	case kafkaScope:
		return "kafka"
	default:
		return fmt.Sprint("replica-", f.targetIndex+1)
	}
}

func (f fault) String() string {
	target := f.getTargetName()
	if f.scope == kafkaScope {
		target = fmt.Sprint("broker-", f.targetIndex+1)
	}
	return fmt.Sprintf("%s %s for %s", f.Name, target, f.duration.Round(100*time.Millisecond))
}

// buildSchedule is a pure function of options. It draws kinds from repeated shuffles of one list,
// so that every kind occurs. Kinds of replicaScope are in the list twice, because little work is in
// flight while a server is down.
func buildSchedule(options Options) (faults []fault) {
	random := rand.New(rand.NewPCG(options.Seed, 0))
	var kinds []FaultKind
	for _, kind := range options.Faults {
		if kind.scope == replicaScope {
			kinds = append(kinds, kind, kind)
		} else if kind.requiredBrokerCount == 0 || kind.requiredBrokerCount == options.BrokerCount {
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) == 0 {
		return nil
	}
	drawInterval := func() time.Duration {
		return options.FaultInterval/2 + time.Duration(random.Int64N(int64(options.FaultInterval)))
	}
	for offset := drawInterval(); offset < options.Duration; offset += drawInterval() {
		kindIndex := len(faults) % len(kinds)
		if kindIndex == 0 {
			random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		}
		f := fault{FaultKind: kinds[kindIndex], startOffset: offset}
		f.duration = time.Duration(random.Int64N(int64(f.maxDuration)))
		switch {
		case f.scope == kafkaScope:
			f.targetIndex = random.IntN(options.BrokerCount)
		case f.scope == spareScope:
			f.targetIndex = options.ReplicaCount
		case f.terminatesSidecar && options.HasSurvivor:
			f.targetIndex = 1 + random.IntN(options.ReplicaCount-1)
		case f.scope == replicaScope:
			f.targetIndex = random.IntN(options.ReplicaCount)
		}
		faults = append(faults, f)
	}
	return faults
}

// injectFaults executes the schedule, and returns when every fault is reverted. A fault waits for
// the previous one on the same target. None starts after loadContext is done.
func (r *Run) injectFaults(ctx, loadContext context.Context) error {
	faultsByTarget := map[string][]fault{}
	for _, f := range buildSchedule(r.Options) {
		faultsByTarget[f.getTargetName()] = append(faultsByTarget[f.getTargetName()], f)
	}
	group, scheduleContext := errgroup.WithContext(loadContext)
	for _, faults := range faultsByTarget {
		group.Go(func() error {
			for _, f := range faults {
				harness.Sleep(scheduleContext, f.startOffset-time.Since(r.startTime))
				if scheduleContext.Err() != nil {
					break
				}
				if err := r.injectFault(ctx, f); err != nil {
					return fmt.Errorf("%s: %w", f, err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (r *Run) injectFault(ctx context.Context, f fault) error {
	if !r.faultMutex.TryRLock() {
		return nil // RunWithoutFaults is running or waiting
	}
	defer r.faultMutex.RUnlock()
	if f.scope == replicaScope || f.scope == spareScope {
		r.Replicas[f.targetIndex].mutex.Lock()
		defer r.Replicas[f.targetIndex].mutex.Unlock()
	}
	r.Logf("%s", f)
	r.faultCount.Add(1)
	return f.inject(ctx, r, f)
}

// RunWithoutFaults waits until the faults in progress are reverted, and then calls action. Faults
// that become due before it returns are skipped. The writers continue.
func (r *Run) RunWithoutFaults(action func() error) error {
	r.faultMutex.Lock()
	defer r.faultMutex.Unlock()
	return action()
}
