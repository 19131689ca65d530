package chaos

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"sidepost/tests/support/harness"
)

func newSharedServerOptions(t *testing.T, faults string) Options {
	t.Helper()
	environment, err := harness.ReadEnvironment()
	if err != nil {
		t.Fatal(err)
	}
	options := NewDefaultOptions(environment.Binary)
	options.SharedServers = &environment
	if options.Faults, err = ParseFaults(faults); err != nil {
		t.Fatal(err)
	}
	return options
}

func requireNoViolations(t *testing.T, options Options, minEventCount, minFaultCount int) {
	t.Helper()
	result, err := Execute(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("\n%s", result)
	if len(result.Violations) > 0 {
		t.Errorf("%d violations", len(result.Violations))
	}
	if result.EventCount < minEventCount || result.FaultCount < minFaultCount {
		t.Errorf("the run had %d events and %d faults, expected at least %d and %d",
			result.EventCount, result.FaultCount, minEventCount, minFaultCount)
	}
}

func TestAHundredThousandEventsArriveInCommitOrderThroughRollbacksAndNacks(t *testing.T) {
	options := newSharedServerOptions(t, "none")
	options.MaxEventCount, options.EventsPerSecond, options.Duration = 100_000, 0, 5*time.Minute
	options.ReplicaCount, options.Handlers, options.InjectHangs = 1, []Handler{PlainAckHandler}, false
	requireNoViolations(t, options, 100_000, 0)
}

func TestEffectsHappenOnceWhenTheSidecarOrTheHandlerIsKilled(t *testing.T) {
	t.Parallel()
	options := newSharedServerOptions(t, "kill,crash-application")
	options.EventsPerSecond, options.Duration, options.FaultInterval = 400, 15*time.Second, 2*time.Second
	options.ReplicaCount, options.Handlers = 1, []Handler{ExactlyOnceStreamHandler}
	requireNoViolations(t, options, 1000, 4)
}

func TestGuaranteesHoldThroughFaultsOnReplicasAndServers(t *testing.T) {
	t.Parallel()
	options := newSharedServerOptions(t, "all")
	options.SharedServers = nil
	options.EventsPerSecond, options.Duration, options.FaultInterval = 400, 40*time.Second, 2*time.Second
	requireNoViolations(t, options, 1000, 10)
}

func TestAScheduleIsDeterminedByItsSeedAndContainsEveryKind(t *testing.T) {
	options := NewDefaultOptions("")
	options.Duration, options.BrokerCount, options.HasSurvivor = CampaignRunDuration, 3, true
	faults := buildSchedule(options)
	if fmt.Sprint(faults) != fmt.Sprint(buildSchedule(options)) {
		t.Error("one seed produced two different schedules")
	}
	for _, kind := range AllFaults {
		isScheduled := slices.ContainsFunc(faults, func(f fault) bool { return f.Name == kind.Name })
		if isScheduled == (kind.requiredBrokerCount == 1) {
			t.Errorf("%s with 3 brokers: isScheduled is %t", kind.Name, isScheduled)
		}
	}
	if slices.ContainsFunc(faults, func(f fault) bool { return f.terminatesSidecar && f.targetIndex == 0 }) {
		t.Error("a fault terminates the first replica, although HasSurvivor is set")
	}
	options.Seed++
	if fmt.Sprint(faults) == fmt.Sprint(buildSchedule(options)) {
		t.Error("two seeds produced the same schedule")
	}
}
