package chaos

import (
	"fmt"
	"net"
	"sync"
	"time"

	"sidepost/tests/support/checker"
	"sidepost/tests/support/harness"
)

// Replica is a sidecar, its application, and the proxy between the sidecar and Postgres.
type Replica struct {
	Sidecar *harness.Sidecar

	run             *Run
	isSpare         bool
	postgresProxy   *harness.Proxy
	callbackAddress string
	// mutex is held by a fault on this replica, by ReplaceBinary and by a liveness probe.
	mutex       sync.Mutex
	application *application // nil while it is down
}

func newReplica(r *Run, index int) (replica *Replica, err error) {
	replica = &Replica{run: r, isSpare: index == r.ReplicaCount}
	if replica.callbackAddress, err = harness.AllocateAddress(); err != nil {
		return nil, err
	}
	if replica.postgresProxy, err = harness.NewProxy(r.sidecarPostgresAddress); err != nil {
		return nil, err
	}
	topology, err := r.BuildTopology(r.Database.BuildProxiedURL(replica.postgresProxy.Address), replica.callbackAddress)
	if err != nil {
		return nil, err
	}
	replica.Sidecar, err = harness.NewSidecar(r.Binary, r.Directory, fmt.Sprint("replica-", index+1), topology)
	return replica, err
}

// ReplaceBinary performs one step of a rolling deploy: it waits for a fault on the replica to end,
// stops the replica and starts it with binary. It does not wait for readiness. The spare is not
// started; it uses binary at the next scale-up fault.
func (r *Replica) ReplaceBinary(binary string) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.Sidecar.SetBinary(binary)
	if r.isSpare {
		return nil
	}
	r.stop()
	return r.start()
}

// start starts the sidecar and the application, each unless it is running.
func (r *Replica) start() (err error) {
	r.recordCrash(r.Sidecar.GetCrashError())
	if r.Sidecar.PID() == 0 {
		err = r.Sidecar.Start()
	}
	if err == nil && r.application == nil {
		r.application, err = startApplication(r.run, r.Sidecar.GRPCAddress, r.callbackAddress)
	}
	return err
}

// stop stops the application and then the sidecar, as Kubernetes does with a native sidecar.
func (r *Replica) stop() {
	r.crashApplication()
	r.stopSidecar()
}

// stopSidecar waits up to 10 s for the HTTP listener before SIGTERM, because a process that is
// still loading has not installed its signal handlers.
func (r *Replica) stopSidecar() {
	for attempt := 0; attempt < 1000 && r.Sidecar.PID() != 0; attempt++ {
		if conn, err := net.Dial("tcp", r.Sidecar.HTTPAddress); err == nil {
			conn.Close()
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	r.recordCrash(r.Sidecar.Stop())
}

func (r *Replica) killSidecar() {
	r.recordCrash(r.Sidecar.GetCrashError())
	r.Sidecar.Kill()
}

func (r *Replica) crashApplication() {
	if r.application != nil {
		r.application.crash()
		r.application = nil
	}
}

func (r *Replica) recordCrash(err error) {
	if err != nil {
		r.run.AddViolation(checker.Crashed, "%v", err)
	}
}
