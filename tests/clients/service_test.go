// Package clients tests Sidepost with the clients that users have: the examples, each on its
// language's own driver and stubs, grpcurl, Prometheus and an OTLP collector. scripts/test
// builds them first.
package clients

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"sidepost/tests/support/harness"
	pb "sidepost/tests/support/stubs/sidepostv1"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func waitUntil(t *testing.T, condition func(context.Context) error) {
	t.Helper()
	requireNoError(t, harness.WaitUntil(t.Context(), 2*time.Minute, 100*time.Millisecond, condition))
}

// service is a database with a running sidecar.
type service struct {
	database *harness.Database
	conn     *pgx.Conn
	sidecar  *harness.Sidecar
}

// startService substitutes a new database for ${DATABASE_URL} in topology, and adds free listen
// addresses.
func startService(t *testing.T, name, topology string) *service {
	t.Helper()
	environment, err := harness.ReadEnvironment()
	requireNoError(t, err)
	var s service
	s.database, err = harness.CreateDatabase(t.Context(), environment.DatabaseURL, name)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, s.database.Drop(context.Background())) })
	s.conn, err = pgx.Connect(t.Context(), s.database.URL)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, s.conn.Close(context.Background())) })

	topology = strings.ReplaceAll(topology, "${DATABASE_URL}", s.database.URL)
	s.sidecar, err = harness.NewSidecar(environment.Binary, t.TempDir(), name, topology)
	requireNoError(t, err)
	requireNoError(t, s.sidecar.Start())
	t.Cleanup(func() {
		s.sidecar.Kill()
		logFileOnFailure(t, s.sidecar.LogPath)
	})
	requireNoError(t, s.sidecar.WaitUntilReady(t.Context()))
	return &s
}

func logFileOnFailure(t *testing.T, path string) {
	if text, err := os.ReadFile(path); t.Failed() && err == nil {
		t.Logf("%s:\n%s", path, text)
	}
}

// waitForQuery waits until query returns true.
func (s *service) waitForQuery(t *testing.T, query string, args ...any) {
	t.Helper()
	waitUntil(t, func(ctx context.Context) error {
		var isTrue bool
		if err := s.conn.QueryRow(ctx, query, args...).Scan(&isTrue); err != nil || isTrue {
			return err
		}
		return fmt.Errorf("query returned false: %s %v", query, args)
	})
}

// waitForRowCount waits until table has exactly expected rows.
func (s *service) waitForRowCount(t *testing.T, table harness.PrivateTable, expected int) {
	t.Helper()
	waitUntil(t, func(ctx context.Context) error {
		actual, err := harness.CountRows(ctx, s.conn, table)
		if err == nil && actual != expected {
			return fmt.Errorf("%s has %d rows, expected %d", table, actual, expected)
		}
		return err
	})
}

// startLoopbackService starts a service that consumes its own topic. Its handler "handle" receives
// the type Handled, with max_attempts 1. No handler receives the type Skipped.
func startLoopbackService(t *testing.T, extraTopology string) *service {
	return startService(t, "loop", fmt.Sprintf(`
service: loop
postgres: {url: "${DATABASE_URL}"}
kafka: {group: %[1]s}
publish: {Handled: %[1]s, Skipped: %[1]s}
handlers: {handle: {topics: [%[1]s], types: [Handled], retry: {max_attempts: 1}}}
%s`, harness.GenerateUniqueName("loop"), extraTopology))
}

// subscribe opens a stream with a timeout of two minutes, so that Receive cannot block
// indefinitely.
func subscribe(t *testing.T, s *service, open *pb.Open) *harness.Subscription {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	stream, err := harness.Subscribe(ctx, s.sidecar.GRPCAddress, open)
	requireNoError(t, err)
	t.Cleanup(stream.Close)
	return stream
}

// receiveDelivery waits for the stream's single in-flight delivery.
func receiveDelivery(t *testing.T, stream *harness.Subscription) *pb.Delivery {
	deliveries, err := stream.Receive()
	requireNoError(t, err)
	return deliveries[0]
}

func mustRun(t *testing.T, program *exec.Cmd) {
	t.Helper()
	if output, err := program.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

// startProgram starts a command that was created with t.Context(), and logs its output if the test
// fails.
func startProgram(t *testing.T, program *exec.Cmd) {
	log, err := os.Create(filepath.Join(t.TempDir(), "output.log"))
	requireNoError(t, err)
	defer log.Close()
	program.Stdout, program.Stderr = log, log
	requireNoError(t, program.Start())
	t.Cleanup(func() {
		_ = program.Wait() // the test's context has killed it
		logFileOnFailure(t, log.Name())
	})
}
