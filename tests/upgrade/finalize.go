package upgrade

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"sidepost/tests/chaos"
	"sidepost/tests/support/harness"
)

// checkFinalizeIsRefused requires `migrate --finalize` to exit with conflictExitCode while a
// replica of the previous release is live.
func (s *scenario) checkFinalizeIsRefused(ctx context.Context) error {
	versionOutput, err := exec.CommandContext(ctx, s.previousBinary, "--version").Output()
	if err != nil {
		return err
	}
	previousVersion := strings.TrimPrefix(strings.TrimSpace(string(versionOutput)), "sidepost ")
	// After a fault, a running replica may not have sent a heartbeat yet.
	err = s.waitForStatus(ctx, s.CurrentBinary, func(status statusReport) error {
		for _, replica := range status.Replicas {
			if replica.IsLive && replica.Version == previousVersion && status.Time.Sub(replica.HeartbeatTime) < 3*time.Second {
				return nil
			}
		}
		return fmt.Errorf("status lists no live replica of version %s with a recent heartbeat", previousVersion)
	})
	if err != nil {
		return err
	}
	if _, err := s.runCommand(ctx, s.CurrentBinary, "migrate", "--finalize"); harness.GetExitCode(err) != conflictExitCode {
		return fmt.Errorf("`migrate --finalize` beside a live replica of %s exited with %d, expected %d (error: %v)",
			previousVersion, harness.GetExitCode(err), conflictExitCode, err)
	}
	return nil
}

func (s *scenario) finalizeSchema(ctx context.Context) error {
	s.run.Logf("finalizing")
	return runInOrder(ctx,
		func(ctx context.Context) error { return s.waitForFinalizeDue(ctx, true) },
		// runChange repeats it while a killed replica of the previous release still counts as live.
		func(ctx context.Context) error { return s.runChange(ctx, s.CurrentBinary, "migrate", "--finalize") },
		func(ctx context.Context) error { return s.waitForFinalizeDue(ctx, false) },
		s.checkPreviousReleaseRefusesToStart,
		// The previous release's adopt trigger still works. Replacing it is a step of the changelog.
		s.checkGrantedRoleAndAdoptedTable,
		func(ctx context.Context) error { return s.runChange(ctx, s.CurrentBinary, s.getAdoptArguments()...) },
		s.checkSchemaEqualsNewInstallation)
}

func (s *scenario) waitForFinalizeDue(ctx context.Context, expected bool) error {
	return s.waitForStatus(ctx, s.CurrentBinary, func(status statusReport) error {
		if status.Schema == nil || status.Schema.IsFinalizeDue != expected {
			return fmt.Errorf("status has schema=%+v, expected finalize_due=%t", status.Schema, expected)
		}
		return nil
	})
}

func (s *scenario) checkPreviousReleaseRefusesToStart(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	spare := s.run.Replicas[replicaCount].Sidecar // not running, so its ports are free
	_, err := harness.RunSidepost(ctx, s.previousBinary, spare.TopologyPath, "run")
	if harness.GetExitCode(err) <= 0 || !strings.Contains(err.Error(), "too new for this release") {
		return fmt.Errorf("the previous release's `run` on the finalized schema exited with %d, "+
			"expected a failure that reports the schema version (error: %v)", harness.GetExitCode(err), err)
	}
	return nil
}

// checkSchemaEqualsNewInstallation compares pg_dump's output with that for a database which the
// current release has set up with the same grant and adopted table.
func (s *scenario) checkSchemaEqualsNewInstallation(ctx context.Context) (err error) {
	database, err := harness.CreateDatabase(ctx, s.run.Database.URL, "installed")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Drop(context.WithoutCancel(ctx))) }()
	topology, err := s.run.BuildTopology(database.URL, s.run.Replicas[0].Sidecar.GRPCAddress) // no callback is sent
	if err != nil {
		return err
	}
	topologyPath := filepath.Join(s.run.Directory, "installed.yaml")
	installedDumpPath := filepath.Join(s.run.Directory, "installed.sql")
	upgradedDumpPath := filepath.Join(s.run.Directory, "upgraded.sql")
	err = runInOrder(ctx,
		func(context.Context) error { return os.WriteFile(topologyPath, []byte(topology), 0o600) },
		func(ctx context.Context) error { return harness.Exec(ctx, database.URL, chaos.ApplicationSchemaSQL) },
		func(ctx context.Context) error { return s.installSchema(ctx, s.CurrentBinary, database, topologyPath) },
		func(ctx context.Context) error { return dumpSchema(ctx, database, installedDumpPath) },
		func(ctx context.Context) error { return dumpSchema(ctx, s.run.Database, upgradedDumpPath) })
	if err != nil {
		return err
	}
	if diff, err := exec.CommandContext(ctx, "diff", "-u", installedDumpPath, upgradedDumpPath).CombinedOutput(); err != nil {
		return fmt.Errorf("the upgraded schema differs from that of a new installation: %w\n%.8000s", err, diff)
	}
	return nil
}

// restrictCommandPattern matches the psql commands with a random key that pg_dump adds.
var restrictCommandPattern = regexp.MustCompile(`(?m)^\\(un)?restrict .*\n`)

// dumpSchema writes the output of `pg_dump --schema-only` to path.
func dumpSchema(ctx context.Context, database *harness.Database, path string) error {
	conn, err := pgx.Connect(ctx, database.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// pg_dump refuses a server of a newer major version, so the server's own is preferred.
	program, err := harness.QueryValue[string](ctx, conn, "SELECT setting || '/pg_dump' FROM pg_config WHERE name = 'BINDIR'")
	if err != nil {
		return err
	}
	if _, err := os.Stat(program); err != nil {
		program = "pg_dump"
	}
	dump, err := exec.CommandContext(ctx, program, "--schema-only", "--dbname", database.URL).CombinedOutput()
	if err != nil {
		return fmt.Errorf("pg_dump of %s: %w\n%.2000s", database.Name, err, dump)
	}
	return os.WriteFile(path, restrictCommandPattern.ReplaceAll(dump, nil), 0o600)
}
