package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"sidepost/tests/support/harness"
)

// faultScope is the type of a fault's target. Faults overlap, but never two on the same target.
type faultScope int

const (
	replicaScope faultScope = iota
	spareScope              // the replica that runs only during a scale-up
	postgresScope
	kafkaScope // one broker at a time, so that a cluster of three keeps its quorum
)

// faultInjector applies a fault, waits for its duration, and reverts it.
type faultInjector func(context.Context, *Run, fault) error

// FaultKind is a type of fault.
type FaultKind struct {
	Name string

	scope               faultScope
	maxDuration         time.Duration
	terminatesSidecar   bool
	requiredBrokerCount int // 0: any cluster size
	inject              faultInjector
}

const (
	shortFault = 3 * time.Second
	longFault  = 14 * time.Second // exceeds every lease, session timeout and query deadline
)

// AllFaults lists every FaultKind. Its order is an input of each seed's schedule.
var AllFaults = []FaultKind{
	{Name: "kill", maxDuration: shortFault, terminatesSidecar: true, inject: newReplicaOutage((*Replica).killSidecar)},
	{Name: "stop", maxDuration: shortFault, terminatesSidecar: true, inject: newReplicaOutage((*Replica).stopSidecar)},
	{Name: "scale-down", maxDuration: longFault, terminatesSidecar: true, inject: newReplicaOutage((*Replica).stop)},
	{Name: "scale-up", scope: spareScope, maxDuration: longFault, inject: runSpareReplica},
	{Name: "crash-application", maxDuration: shortFault, inject: newReplicaOutage((*Replica).crashApplication)},
	{Name: "freeze", maxDuration: longFault, inject: freezeSidecar},
	{Name: "cut-postgres", maxDuration: shortFault, inject: closeConnections},
	{Name: "stall-postgres", maxDuration: longFault, inject: stallNetwork},
	{Name: "slow-postgres", maxDuration: longFault, inject: delayNetwork},
	{Name: "restart-postgres", scope: postgresScope, maxDuration: shortFault, inject: newServerOutage("stop", "start")},
	{Name: "kill-postgres", scope: postgresScope, maxDuration: shortFault, inject: newServerOutage("kill", "start")},
	{Name: "freeze-postgres", scope: postgresScope, maxDuration: 2 * shortFault, inject: newServerOutage("freeze", "thaw")},
	{Name: "restart-broker", scope: kafkaScope, maxDuration: shortFault, inject: newServerOutage("stop", "start")},
	{Name: "kill-broker", scope: kafkaScope, maxDuration: shortFault, inject: newServerOutage("kill", "start")},
	{Name: "freeze-broker", scope: kafkaScope, maxDuration: longFault, inject: newServerOutage("freeze", "thaw")},
	{Name: "cut-kafka", scope: kafkaScope, maxDuration: shortFault, requiredBrokerCount: 1, inject: closeConnections},
	{Name: "stall-kafka", scope: kafkaScope, maxDuration: longFault, requiredBrokerCount: 1, inject: stallNetwork},
	{Name: "move-leaders", scope: kafkaScope, maxDuration: shortFault, requiredBrokerCount: 3, inject: moveLeaders},
}

func listFaultNames() (names []string) {
	for _, kind := range AllFaults {
		names = append(names, kind.Name)
	}
	return names
}

// ParseFaults accepts `all`, `none`, or comma-separated names.
func ParseFaults(list string) ([]FaultKind, error) {
	switch list {
	case "all":
		return AllFaults, nil
	case "none":
		return nil, nil
	}
	var kinds []FaultKind
	for name := range strings.SplitSeq(list, ",") {
		index := slices.Index(listFaultNames(), strings.TrimSpace(name))
		if index < 0 {
			return nil, fmt.Errorf("unknown fault %q; valid names: %s", name, strings.Join(listFaultNames(), ", "))
		}
		kinds = append(kinds, AllFaults[index])
	}
	return kinds, nil
}

func newReplicaOutage(terminate func(*Replica)) faultInjector {
	return func(ctx context.Context, r *Run, f fault) error {
		terminate(r.Replicas[f.targetIndex])
		harness.Sleep(ctx, f.duration)
		return r.Replicas[f.targetIndex].start()
	}
}

func runSpareReplica(ctx context.Context, r *Run, f fault) error {
	spare := r.Replicas[f.targetIndex]
	if err := spare.start(); err != nil {
		return err
	}
	harness.Sleep(ctx, f.duration)
	spare.stop()
	return nil
}

func freezeSidecar(ctx context.Context, r *Run, f fault) error {
	r.Replicas[f.targetIndex].Sidecar.Signal(syscall.SIGSTOP)
	harness.Sleep(ctx, f.duration)
	r.Replicas[f.targetIndex].Sidecar.Signal(syscall.SIGCONT)
	return nil
}

// getProxy returns the proxy between the target replica and Postgres, or, for kafkaScope, between
// all replicas and the single broker.
func (r *Run) getProxy(f fault) *harness.Proxy {
	if f.scope == kafkaScope {
		return r.kafkaProxy
	}
	return r.Replicas[f.targetIndex].postgresProxy
}

// closeConnections adds 5 ms of latency first, so that each of its three disconnects discards
// requests and responses in flight.
func closeConnections(ctx context.Context, r *Run, f fault) error {
	r.getProxy(f).SetDelay(5 * time.Millisecond)
	for range 3 {
		harness.Sleep(ctx, f.duration/3)
		r.getProxy(f).CloseConnections()
	}
	r.getProxy(f).SetDelay(0)
	return nil
}

// stallNetwork forwards the buffered bytes at its end, including requests that have timed out.
func stallNetwork(ctx context.Context, r *Run, f fault) error {
	r.getProxy(f).SetStalled(true)
	harness.Sleep(ctx, f.duration)
	r.getProxy(f).SetStalled(false)
	return nil
}

func delayNetwork(ctx context.Context, r *Run, f fault) error {
	r.getProxy(f).SetDelay(50 * time.Millisecond)
	harness.Sleep(ctx, f.duration)
	r.getProxy(f).SetDelay(0)
	return nil
}

func newServerOutage(beginAction, endAction string) faultInjector {
	return func(ctx context.Context, r *Run, f fault) error {
		server := r.postgres
		if f.scope == kafkaScope {
			server = r.kafka.GetBroker(f.targetIndex + 1)
		}
		if err := server.RunAction(ctx, beginAction); err != nil {
			return err
		}
		harness.Sleep(ctx, f.duration)
		return server.RunAction(ctx, endAction)
	}
}

// moveLeaders makes each partition's second replica its preferred leader, and triggers an election.
func moveLeaders(ctx context.Context, r *Run, _ fault) error {
	return harness.WaitUntil(ctx, 2*time.Minute, time.Second, func(ctx context.Context) error {
		topics, err := r.KafkaAdmin.ListTopics(ctx, r.topics[:]...)
		if err = errors.Join(err, topics.Error()); err != nil {
			return err
		}
		var request kadm.AlterPartitionAssignmentsReq
		topics.EachPartition(func(p kadm.PartitionDetail) {
			request.Assign(p.Topic, p.Partition, slices.Concat(p.Replicas[1:], p.Replicas[:1]))
		})
		response, err := r.KafkaAdmin.AlterPartitionAssignments(ctx, request)
		if err = errors.Join(err, response.Error()); err != nil {
			return err
		}
		_, err = r.KafkaAdmin.ElectLeaders(ctx, kadm.ElectPreferredReplica, topics.TopicsSet())
		return err
	})
}
