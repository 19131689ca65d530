// Package upgrade tests a rolling upgrade from the previous release under the chaos load: upgrade,
// full rollback, second upgrade, and `migrate --finalize`.
package upgrade

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sidepost/tests/chaos"
	"sidepost/tests/support/harness"
)

const (
	replicaCount = 3
	// maxRunDuration bounds the load, the fault schedule and the deliver_at of the delayed events.
	maxRunDuration = 3 * time.Hour
	pollInterval   = 100 * time.Millisecond
)

// Options configures one run.
type Options struct {
	// Load configures the chaos load. Load.Binary is the previous release.
	Load          chaos.Options
	CurrentBinary string
	// OpenTransactionDuration is how long a publish stays uncommitted during the first step.
	OpenTransactionDuration time.Duration
	// StepDuration is how long the load and the faults run after each replica is replaced.
	StepDuration time.Duration
	// PausedOutboxStep is the step of the first upgrade, from 1 to 3, during which the outbox is
	// paused with unsent events. Step 1 expands the schema, so 1 tests unsent rows of the previous
	// schema, and 2 and 3 test an expansion beside a running relay.
	PausedOutboxStep int
	// ChecksEveryStep checks the service after every step. Otherwise that happens after step 1,
	// PausedOutboxStep and the last step of each phase.
	ChecksEveryStep bool
	// Timeout bounds each wait, including those for readiness and for `migrate --finalize`.
	Timeout time.Duration
}

// NewDefaultOptions returns the defaults of scripts/test-upgrade.
func NewDefaultOptions(previousBinary, currentBinary string) Options {
	load := chaos.NewDefaultOptions(previousBinary)
	load.ReplicaCount, load.Duration, load.EventsPerSecond = replicaCount, maxRunDuration, 400
	return Options{
		Load: load, CurrentBinary: currentBinary, OpenTransactionDuration: 30 * time.Second,
		StepDuration: 10 * time.Second, PausedOutboxStep: replicaCount, ChecksEveryStep: true,
		Timeout: 2 * time.Minute,
	}
}

// scenario is the state of one run.
type scenario struct {
	Options
	previousBinary string
	run            *chaos.Run
	application    *application
	states         []preparedState
	isOutboxPaused bool
}

// Execute performs one run. It returns an error if a step fails, and violations of the delivery
// guarantees in the result.
func Execute(ctx context.Context, options Options) (chaos.Result, error) {
	s := &scenario{Options: options, previousBinary: options.Load.Binary}
	load := options.Load
	load.Monitors = []chaos.Monitor{chaos.MonitorLiveness}
	load.Scenario = chaos.Scenario{
		EditTopology:   addHandlers,
		BeforeReplicas: s.installPreviousRelease,
		BeforeLoad:     func(ctx context.Context, _ *chaos.Run) error { return s.prepareStates(ctx) },
		DuringLoad:     func(ctx context.Context, _ *chaos.Run) error { return s.runUpgrade(ctx) },
		AfterLoad:      func(ctx context.Context, _ *chaos.Run) error { return s.application.verifyEffects(ctx) },
	}
	return chaos.Execute(ctx, load)
}

func (s *scenario) installPreviousRelease(ctx context.Context, run *chaos.Run) (err error) {
	s.run = run
	if s.application, err = createApplication(ctx, run); err != nil {
		return err
	}
	if err := s.installSchema(ctx, s.previousBinary, run.Database, s.getTopologyPath()); err != nil {
		return err
	}
	s.application.startHandlers()
	return nil
}

// installSchema migrates a database that has only the chaos tables, grants the application's role
// and adopts the application's table.
func (s *scenario) installSchema(ctx context.Context, binary string, database *harness.Database, topologyPath string) error {
	if err := s.application.createTables(ctx, database); err != nil {
		return err
	}
	if _, err := harness.RunSidepost(ctx, binary, topologyPath, "migrate", "--grant", s.application.role); err != nil {
		return err
	}
	_, err := harness.RunSidepost(ctx, binary, topologyPath, s.getAdoptArguments()...)
	return err
}

func (s *scenario) getAdoptArguments() []string {
	return []string{"adopt", adoptedTable, "--apply", "--topic", getTopicName(s.run, mainTopic)}
}

func (s *scenario) runUpgrade(ctx context.Context) error {
	for phaseIndex, phase := range []struct{ name, binary string }{
		{"upgrade", s.CurrentBinary}, {"rollback", s.previousBinary}, {"second upgrade", s.CurrentBinary},
	} {
		if err := s.run.Replicas[replicaCount].ReplaceBinary(phase.binary); err != nil { // the spare
			return err
		}
		for replicaIndex, replica := range s.run.Replicas[:replicaCount] {
			s.run.Logf("%s of %s", phase.name, replica.Sidecar.Name)
			stepNumber := phaseIndex*replicaCount + replicaIndex + 1
			if err := s.runStep(ctx, stepNumber, replica, phase.binary); err != nil {
				return fmt.Errorf("%s of %s: %w", phase.name, replica.Sidecar.Name, err)
			}
		}
	}
	if err := s.run.RunWithoutFaults(func() error { return s.finalizeSchema(ctx) }); err != nil {
		return fmt.Errorf("finalizing: %w", err)
	}
	harness.Sleep(ctx, s.StepDuration)
	return s.run.RunWithoutFaults(func() error {
		s.run.Logf("completing the prepared states")
		if err := s.checkService(ctx, s.CurrentBinary); err != nil {
			return fmt.Errorf("after finalizing: %w", err)
		}
		return s.completeStates(ctx)
	})
}

// runStep replaces one replica's binary, runs the load for StepDuration, and checks the service
// with that binary's commands. stepNumber counts from 1 over all phases.
func (s *scenario) runStep(ctx context.Context, stepNumber int, replica *chaos.Replica, binary string) (err error) {
	if stepNumber == s.PausedOutboxStep {
		if err := s.run.RunWithoutFaults(func() error { return s.pauseOutbox(ctx) }); err != nil {
			return err
		}
	}
	replaceBinary := func() error { return replica.ReplaceBinary(binary) }
	if stepNumber == 1 {
		err = s.run.RunWithoutFaults(func() error { return s.runBesideOpenTransaction(ctx, replaceBinary) })
	} else {
		err = replaceBinary()
	}
	if err != nil {
		return err
	}
	if err := s.waitUntilReady(ctx, replica.Sidecar); err != nil {
		return err
	}
	harness.Sleep(ctx, s.StepDuration)
	isEndOfPhase := stepNumber%replicaCount == 0
	if !s.ChecksEveryStep && !isEndOfPhase && stepNumber != 1 && stepNumber != s.PausedOutboxStep {
		return nil
	}
	return s.run.RunWithoutFaults(func() error {
		if err := s.checkService(ctx, binary); err != nil {
			return err
		}
		if isEndOfPhase { // all replicas run the same release
			return nil
		}
		return s.checkFinalizeIsRefused(ctx)
	})
}

// checkService checks the prepared states with binary's commands, resumes a paused outbox, and
// sends new events through the granted role and the adopted table.
func (s *scenario) checkService(ctx context.Context, binary string) error {
	if err := s.checkStates(ctx, binary); err != nil {
		return err
	}
	if s.isOutboxPaused {
		if err := s.resumeOutbox(ctx, binary); err != nil {
			return err
		}
	}
	return s.checkGrantedRoleAndAdoptedTable(ctx)
}

// waitUntilReady waits for /readyz, and fails at once if the process exits unexpectedly.
func (s *scenario) waitUntilReady(ctx context.Context, sidecar *harness.Sidecar) error {
	var crashErr error
	err := s.waitUntil(ctx, func(ctx context.Context) error {
		if crashErr = sidecar.GetCrashError(); crashErr != nil {
			return nil
		}
		return sidecar.Probe(ctx, "/readyz")
	})
	return errors.Join(err, crashErr)
}

func (s *scenario) waitUntil(ctx context.Context, condition func(context.Context) error) error {
	return harness.WaitUntil(ctx, s.Timeout, pollInterval, condition)
}

// runInOrder calls each step until one fails.
func runInOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
