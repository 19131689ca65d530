// Package deploy tests a pod's life cycle in Kubernetes' order for a native sidecar: the sidecar is
// ready before the application starts, and receives SIGTERM after the application exits.
package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"sidepost/tests/support/checker"
	"sidepost/tests/support/harness"
	pb "sidepost/tests/support/stubs/sidepostv1"
)

// With max_attempts 1, a shutdown that consumed an attempt would create a dead letter.
const topology = `
service: %[1]s
postgres: {url: %[2]q}
kafka: {brokers: %[3]q}
publish: {Counted: %[1]s}
handlers:
  count: {topics: [%[1]s], retry: {max_attempts: 1}}`

const keyCount = 10

// service publishes to a topic of its own name, and handles it.
type service struct {
	*testing.T
	ctx      context.Context
	env      harness.Environment
	database *harness.Database
	pool     *pgxpool.Pool
}

func newService(t *testing.T) *service {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	s := &service{T: t, ctx: ctx}
	var err error
	s.env, err = harness.ReadEnvironment()
	s.requireNoError(err)
	s.database, err = harness.CreateDatabase(ctx, s.env.DatabaseURL, "pod")
	s.requireNoError(err)
	t.Cleanup(func() { s.requireNoError(s.database.Drop(context.Background())) })
	s.pool, err = pgxpool.New(ctx, s.database.URL)
	s.requireNoError(err)
	t.Cleanup(s.pool.Close)
	_, err = s.pool.Exec(ctx, "CREATE TABLE effects (ordinal serial, key text, n int)")
	s.requireNoError(err)
	return s
}

func (s *service) requireNoError(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *service) queryCount(query string) (n int) {
	s.Helper()
	s.requireNoError(s.pool.QueryRow(s.ctx, query).Scan(&n))
	return n
}

func (s *service) startSidecar(name string) *harness.Sidecar {
	sidecar, err := harness.NewSidecar(s.env.Binary, s.TempDir(), name,
		fmt.Sprintf(topology, s.database.Name, s.database.URL, s.env.KafkaBrokers))
	s.requireNoError(err)
	s.Cleanup(sidecar.Kill)
	startTime := time.Now()
	s.requireNoError(sidecar.Start())
	s.requireNoError(sidecar.WaitUntilReady(s.ctx))
	s.Logf("%s was ready in %s", name, time.Since(startTime).Round(time.Millisecond))
	return sidecar
}

// stopSidecar fails unless the sidecar exits with code 0 within the manifests' 30 s.
func (s *service) stopSidecar(sidecar *harness.Sidecar) {
	startTime := time.Now()
	s.requireNoError(sidecar.Stop())
	s.Logf("%s exited 0 in %s", sidecar.Name, time.Since(startTime).Round(time.Millisecond))
}

// publishEvents commits the events numbered first to last, on keyCount keys.
func (s *service) publishEvents(first, last int) {
	_, err := s.pool.Exec(s.ctx, `SELECT sidepost.publish('Counted', n::text, key => n % $3::int)
		FROM generate_series($1::int, $2::int) n`, first, last, keyCount)
	s.requireNoError(err)
}

func (s *service) handleDelivery(delivery *pb.Delivery) error {
	return pgx.BeginFunc(s.ctx, s.pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(s.ctx, "INSERT INTO effects (key, n) SELECT $2, $3::text::int WHERE sidepost.ack($1)",
			delivery.Token, string(delivery.Message.Key), string(delivery.Message.Payload))
		return err
	})
}

// startPod returns a function that terminates the pod. The application then exits with deliveries
// in flight.
func (s *service) startPod(name string) (terminate func()) {
	sidecar := s.startSidecar(name)
	// No retry: once the startup probe has passed, the first call must succeed.
	stream, err := harness.Subscribe(s.ctx, sidecar.GRPCAddress, &pb.Open{Handler: "count", MaxInFlight: 8})
	s.requireNoError(err)
	s.Cleanup(stream.Close)
	running, sigterm := context.WithCancel(s.ctx)
	var application errgroup.Group
	application.Go(func() error {
		for {
			deliveries, err := stream.Receive()
			if errors.Is(err, io.EOF) && running.Err() != nil {
				return nil
			}
			if err == nil && running.Err() != nil {
				err, deliveries = stream.HalfClose(), nil
			}
			for _, delivery := range deliveries {
				err = errors.Join(err, s.handleDelivery(delivery), stream.Send(harness.NewCommittedOutcome(delivery)))
			}
			if err != nil {
				return err
			}
		}
	})
	return func() {
		sigterm()
		exited := make(chan error, 1)
		go func() { exited <- application.Wait() }()
		select {
		case err = <-exited:
		case <-time.After(time.Second): // no delivery arrived to trigger HalfClose
			err = errors.Join(stream.HalfClose(), <-exited)
		}
		s.requireNoError(err)
		s.stopSidecar(sidecar)
	}
}

func (s *service) waitForEffects(expectedCount int) {
	s.Helper()
	s.requireNoError(harness.WaitUntil(s.ctx, time.Minute, 10*time.Millisecond, func(context.Context) error {
		if actualCount := s.queryCount("SELECT count(*) FROM effects"); actualCount < expectedCount {
			return fmt.Errorf("%d of %d events were handled", actualCount, expectedCount)
		}
		return nil
	}))
}

func TestARollingUpdateHandlesEachEventOnceAndInOrder(t *testing.T) {
	s := newService(t)
	const eventsPerPod, podCount = 300, 3
	terminate := s.startPod("pod-0")
	for pod := 1; pod <= podCount; pod++ {
		terminateNext := s.startPod(fmt.Sprint("pod-", pod))
		s.publishEvents((pod-1)*eventsPerPod+1, pod*eventsPerPod)
		s.waitForEffects((pod-1)*eventsPerPod + 20)
		terminate()
		terminate = terminateNext
	}
	s.waitForEffects(podCount * eventsPerPod)
	terminate()

	effects, err := harness.QueryRows[struct{ N int }](s.ctx, s.pool, "SELECT n FROM effects ORDER BY ordinal")
	s.requireNoError(err)
	arrivals := checker.NewExactlyOnceChecker(podCount*eventsPerPod, keyCount)
	for _, effect := range effects {
		arrivals.RecordArrival(effect.N-1, time.Now())
	}
	s.requireNoError(arrivals.CheckArrivals())
	deadLetterCount, err := harness.CountRows(s.ctx, s.pool, harness.DeadLettersTable)
	s.requireNoError(err)
	if deadLetterCount != 0 {
		t.Errorf("%d dead letters, expected 0", deadLetterCount)
	}
}

func TestAJobsLastEventsReachKafkaBeforeItsSidecarExits(t *testing.T) {
	s := newService(t)
	const eventCount = 1000
	sidecar := s.startSidecar("job")
	s.publishEvents(1, eventCount)
	s.stopSidecar(sidecar)

	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(s.env.KafkaBrokers, ",")...))
	s.requireNoError(err)
	defer client.Close()
	endOffsets, err := kadm.NewClient(client).ListEndOffsets(s.ctx, s.database.Name)
	s.requireNoError(errors.Join(err, endOffsets.Error()))
	var recordCount int64
	endOffsets.Each(func(end kadm.ListedOffset) { recordCount += end.Offset })
	if recordCount != eventCount {
		t.Errorf("Kafka has %d records of %d events", recordCount, eventCount)
	}
}
