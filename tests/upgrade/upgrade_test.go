package upgrade

import (
	"os"
	"testing"
	"time"

	"sidepost/tests/support/harness"
)

// The short form of scripts/test-upgrade: shared servers, no faults, no wait between steps, and
// checks after the first step and after each phase.
func TestAnUpgradeARollbackAndASecondUpgradeLoseNoEventAndNoState(t *testing.T) {
	environment, err := harness.ReadEnvironment()
	if err != nil {
		t.Fatal(err)
	}
	previousBinary := os.Getenv("SIDEPOST_PREVIOUS_BIN")
	if previousBinary == "" {
		t.Fatal("SIDEPOST_PREVIOUS_BIN must name the previous release's binary; scripts/test sets it")
	}
	for name, pausedOutboxStep := range map[string]int{
		"the schema is expanded with unsent events":     1,
		"the schema is expanded beside a running relay": replicaCount,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := NewDefaultOptions(previousBinary, environment.Binary)
			options.Load.SharedServers, options.Load.Faults = &environment, nil
			options.Load.EventsPerSecond, options.Load.WriterCount = 100, 4
			options.OpenTransactionDuration, options.StepDuration = 4*time.Second, 0
			options.PausedOutboxStep, options.Timeout = pausedOutboxStep, time.Minute
			options.ChecksEveryStep = false
			result, err := Execute(t.Context(), options)
			t.Logf("\n%s", result)
			if err != nil {
				t.Fatal(err)
			}
			if len(result.Violations) > 0 {
				t.Errorf("%d violations", len(result.Violations))
			}
			if result.EventCount < 500 {
				t.Errorf("the load committed %d events, expected at least 500", result.EventCount)
			}
		})
	}
}
