package upgrade

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"sidepost/tests/support/harness"
)

// The exit codes of docs/operations.md.
const (
	conflictExitCode    = 4
	unavailableExitCode = 5
)

// statusReport is the part of `status --json` that the test reads.
type statusReport struct {
	Time           time.Time `json:"at"`
	IsOutboxPaused bool      `json:"outbox_paused"`
	Replicas       []struct {
		Version       string    `json:"version"`
		IsLive        bool      `json:"live"`
		HeartbeatTime time.Time `json:"seen_at"`
	} `json:"replicas"`
	Handlers []struct {
		Name     string `json:"name"`
		IsPaused bool   `json:"paused"`
	} `json:"handlers"`
	Schema *struct {
		IsFinalizeDue bool `json:"finalize_due"`
	} `json:"schema"`
}

// searchReport is the part of `search --json` that the test reads.
type searchReport struct {
	Entries []struct {
		ID        string `json:"id"`
		Direction string `json:"direction"`
		State     string `json:"state"`
	} `json:"entries"`
}

func (s *scenario) getTopologyPath() string { return s.run.Replicas[0].Sidecar.TopologyPath }

func (s *scenario) runCommand(ctx context.Context, binary string, args ...string) (string, error) {
	return harness.RunSidepost(ctx, binary, s.getTopologyPath(), args...)
}

// runJSONCommand runs a command with --json, and decodes its output into response.
func (s *scenario) runJSONCommand(ctx context.Context, response any, binary string, args ...string) error {
	output, err := s.runCommand(ctx, binary, append(args, "--json")...)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(output), response)
}

// runChange runs a command that is safe to repeat, again while it exits with conflictExitCode or
// unavailableExitCode.
func (s *scenario) runChange(ctx context.Context, binary string, args ...string) error {
	var commandErr error
	err := s.waitUntil(ctx, func(ctx context.Context) error {
		_, commandErr = s.runCommand(ctx, binary, args...)
		if code := harness.GetExitCode(commandErr); code == conflictExitCode || code == unavailableExitCode {
			return commandErr
		}
		return nil
	})
	if err != nil {
		return err
	}
	return commandErr
}

// waitForStatus polls `status` until check accepts the report.
func (s *scenario) waitForStatus(ctx context.Context, binary string, check func(statusReport) error) error {
	return s.waitUntil(ctx, func(ctx context.Context) error {
		var status statusReport
		if err := s.runJSONCommand(ctx, &status, binary, "status"); err != nil {
			return err
		}
		return check(status)
	})
}

// waitForState polls `search` until the rows of one event have the expected states.
func (s *scenario) waitForState(ctx context.Context, binary string, expected preparedState) error {
	return s.waitForStates(ctx, binary, []preparedState{expected}, "--id", expected.event.id)
}

// waitForStates polls `search FILTER` until its rows include all the expected states.
func (s *scenario) waitForStates(ctx context.Context, binary string, states []preparedState, filter ...string) error {
	return s.waitUntil(ctx, func(ctx context.Context) error {
		var report searchReport
		if err := s.runJSONCommand(ctx, &report, binary, append([]string{"search"}, filter...)...); err != nil {
			return err
		}
		for _, expected := range states {
			actual := map[string]string{}
			for _, entry := range report.Entries {
				if entry.ID == expected.event.id {
					actual[entry.Direction] += entry.State
				}
			}
			if actual["outbox"] != expected.outboxState || actual["inbox"] != expected.inboxState {
				return fmt.Errorf("event %s of key %q has the states %v, expected outbox:%s inbox:%s",
					expected.event.id, expected.event.key, actual, expected.outboxState, expected.inboxState)
			}
		}
		return nil
	})
}
