package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"sidepost/tests/support/checker"
	"sidepost/tests/support/harness"
)

const (
	livenessProbeTimeout = 5 * time.Second
	// listenerStartTimeout is how long a new process may refuse connections to its HTTP listener.
	listenerStartTimeout = 10 * time.Second
)

// startMonitors returns a function that stops the monitors and waits for them.
func (r *Run) startMonitors(ctx context.Context) (stopMonitors func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, monitor := range slices.Concat(r.Monitors, []Monitor{sampleMemory}) {
		running.Go(func() { monitor(ctx, r) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// sampleMemory appends the replicas' resident set sizes to the result once a second.
func sampleMemory(ctx context.Context, r *Run) {
	for harness.Sleep(ctx, time.Second) {
		sizes := make([]int64, len(r.Replicas))
		for i, replica := range r.Replicas {
			sizes[i], _ = harness.ReadResidentBytes(replica.Sidecar.PID()) // 0 while it is down
		}
		r.result.LargestReplicaMemory = append(r.result.LargestReplicaMemory, slices.Max(sizes))
		r.result.FirstReplicaMemory = append(r.result.FirstReplicaMemory, sizes[0])
	}
}

// MonitorLiveness requires /livez of every running replica to return 200, four times a second. A
// replica is not probed during a fault on it or during ReplaceBinary.
func MonitorLiveness(ctx context.Context, r *Run) {
	probers := make([]livenessProber, len(r.Replicas))
	for harness.Sleep(ctx, 250*time.Millisecond) {
		for i, replica := range r.Replicas {
			if err := probers[i].probeReplica(ctx, replica); err != nil && ctx.Err() == nil {
				r.AddViolation(checker.NotLive, "%s: %v", replica.Sidecar.Name, err)
			}
		}
	}
}

// livenessProber holds the probe state of one replica's current process.
type livenessProber struct {
	pid int
	// listenerDeadline is the time until which a refused connection is tolerated. It is zero after
	// the first response.
	listenerDeadline time.Time
}

func (p *livenessProber) probeReplica(ctx context.Context, replica *Replica) error {
	if !replica.mutex.TryLock() {
		p.pid = 0 // a process that was frozen while loading gets a new listenerDeadline
		return nil
	}
	defer replica.mutex.Unlock()
	pid := replica.Sidecar.PID()
	if pid == 0 {
		return nil // the spare, or a crash, which is reported as checker.Crashed
	}
	if pid != p.pid {
		p.pid, p.listenerDeadline = pid, time.Now().Add(listenerStartTimeout)
	}
	ctx, cancel := context.WithTimeout(ctx, livenessProbeTimeout)
	defer cancel()
	err := replica.Sidecar.Probe(ctx, "/livez")
	if errors.Is(err, syscall.ECONNREFUSED) && time.Now().Before(p.listenerDeadline) {
		return nil
	}
	p.listenerDeadline = time.Time{}
	return err
}

// logProgress logs each stage's message count once a second, to locate the stage that stalls.
func logProgress(ctx context.Context, r *Run) {
	for harness.Sleep(ctx, time.Second) {
		r.Logf("  committed %d, on Kafka %s, %s", r.committedCount.Load(),
			queryWithTimeout(ctx, r.countKafkaRecords), queryWithTimeout(ctx, r.describeInbox))
	}
}

// queryWithTimeout formats the result of query, or returns "?" if it fails or exceeds 500 ms.
func queryWithTimeout[T any](ctx context.Context, query func(context.Context) (T, error)) string {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	value, err := query(ctx)
	if err != nil {
		return "?"
	}
	return fmt.Sprint(value)
}

func (r *Run) describeInbox(ctx context.Context) (string, error) {
	conn, err := pgx.Connect(ctx, r.Database.URL)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	consumedCount, offsetsErr := harness.SumStoredOffsets(ctx, conn)
	queuedCount, queueErr := harness.CountRows(ctx, conn, harness.QueueTable)
	return fmt.Sprintf("consumed %d, queued %d", consumedCount, queuedCount), errors.Join(offsetsErr, queueErr)
}
