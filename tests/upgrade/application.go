package upgrade

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"sidepost/tests/chaos"
	"sidepost/tests/support/checker"
	"sidepost/tests/support/harness"
	pb "sidepost/tests/support/stubs/sidepostv1"
)

// The suffixes of the topics' names. Each topic has one handler, which is named by the suffix.
const (
	mainTopic     = "main"
	missingTopic  = "missing"  // created after finalizing, so its events are parked until then
	pausedTopic   = "paused"   // its handler is paused until after finalizing
	retryingTopic = "retrying" // its handler's retry delay exceeds maxRunDuration
)

var topics = []string{mainTopic, missingTopic, pausedTopic, retryingTopic}

// The event types, which determine the handlers' outcomes.
const (
	acceptedType = "Accepted"
	failingType  = "Failing"  // nacked on attempt 1
	rejectedType = "Rejected" // rejected unless it is a replay
)

const adoptedTable = "application_events"

// The ways to publish. The parameters are id, type, payload, key, topic, deliver_at and
// correlation_id.
const (
	publishSQL = `SELECT sidepost.publish($2::text, $3::text, id => $1::uuid, key => $4::text,
	                                      topic => $5::text, deliver_at => $6::timestamptz, correlation_id => $7::text)`
	insertSQL = `INSERT INTO sidepost.outbox (id, type, payload, key, topic, deliver_at, correlation_id)
	             VALUES ($1, $2, $3, $4, $5, $6, $7)`
	insertAdoptedSQL = `INSERT INTO ` + adoptedTable + ` VALUES ($1, $2, $3, $4, $5, $6, $7)`
)

type event struct {
	id, eventType, key, topic string
	deliverAt                 *time.Time
	correlationID             *string
}

func newEvent(topic, key, eventType string) event {
	var id [16]byte
	rand.Read(id[:])
	return event{
		id:        fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
		eventType: eventType, key: key, topic: topic,
	}
}

// application publishes and handles the events of the prepared states, separately from the chaos
// load. It connects only as the role of `migrate --grant`.
type application struct {
	run  *chaos.Run
	role string
	pool *pgxpool.Pool

	mutex           sync.Mutex
	expectedByTopic map[string][]checker.Event // in commit order
	deliverAtByID   map[string]time.Time
}

func getTopicName(run *chaos.Run, topic string) string { return run.Database.Name + "_" + topic }

func addHandlers(run *chaos.Run, topology *chaos.Topology) {
	topology.Kafka["create_topics"] = false
	for _, topic := range topics {
		retry := chaos.Settings{"max_attempts": "unlimited", "fast_delay": "100ms", "backoff": "200ms", "max_delay": "1s"}
		if topic == retryingTopic {
			retry = chaos.Settings{"fast_retries": 0, "backoff": "1d", "max_delay": "1d"}
		}
		topology.Handlers[topic] = chaos.Settings{"topics": getTopicName(run, topic), "ack_timeout": "10s", "retry": retry}
	}
}

// createApplication creates the role, and every topic except missingTopic.
func createApplication(ctx context.Context, run *chaos.Run) (*application, error) {
	a := &application{
		run: run, role: harness.GenerateUniqueName("application"),
		expectedByTopic: map[string][]checker.Event{}, deliverAtByID: map[string]time.Time{},
	}
	password := rand.Text()
	if err := harness.Exec(ctx, run.Database.URL, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", a.role, password)); err != nil {
		return nil, err
	}
	if run.SharedServers != nil {
		run.AddCleanup(func(ctx context.Context) error {
			return harness.Exec(ctx, run.Database.URL, fmt.Sprintf("DROP OWNED BY %s; DROP ROLE %[1]s", a.role))
		})
	}
	roleURL, err := url.Parse(run.Database.URL)
	if err != nil {
		return nil, err
	}
	roleURL.User = url.UserPassword(a.role, password)
	config, err := pgxpool.ParseConfig(roleURL.String())
	if err != nil {
		return nil, err
	}
	config.MaxConns = 2 * pacedWriterCount
	// A fault may have terminated any idle connection.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return true }
	if a.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, err
	}
	run.AddCleanup(func(context.Context) error { a.pool.Close(); return nil })
	return a, errors.Join(a.createTopic(ctx, mainTopic), a.createTopic(ctx, pausedTopic), a.createTopic(ctx, retryingTopic))
}

func (a *application) createTopic(ctx context.Context, topic string) error {
	config := map[string]*string{"max.message.bytes": new(strconv.Itoa(chaos.SmallTopicMaxBytes))}
	_, err := a.run.KafkaAdmin.CreateTopic(ctx, 2, -1, config, getTopicName(a.run, topic))
	return err
}

func (a *application) createTables(ctx context.Context, database *harness.Database) error {
	return harness.Exec(ctx, database.URL, fmt.Sprintf(`
		CREATE TABLE %s (id uuid, type text, payload text, key text, destination text, deliver_at timestamptz,
		                 correlation_id text);
		GRANT INSERT ON %[1]s TO %s;
		GRANT SELECT, INSERT ON effects TO %[2]s`, adoptedTable, a.role))
}

// startHandlers subscribes every handler at every replica until the end of the run.
func (a *application) startHandlers() {
	ctx, cancel := context.WithCancel(context.Background())
	var streams sync.WaitGroup
	a.run.AddCleanup(func(context.Context) error { cancel(); streams.Wait(); return nil })
	for _, replica := range a.run.Replicas[:replicaCount] {
		for _, handler := range topics {
			streams.Go(func() {
				harness.ServeHandler(ctx, replica.Sidecar.GRPCAddress, &pb.Open{Handler: handler, MaxInFlight: 8},
					func(delivery *pb.Delivery) *pb.Outcome { return a.handleDelivery(ctx, handler, delivery) })
			})
		}
	}
}

func (a *application) handleDelivery(ctx context.Context, handler string, delivery *pb.Delivery) *pb.Outcome {
	message := delivery.Message
	a.run.CheckPayload(handler, message)
	a.mutex.Lock()
	deliverAt := a.deliverAtByID[message.Id]
	a.mutex.Unlock()
	if time.Now().Before(deliverAt) {
		a.run.AddViolation(checker.OutOfOrder, "%s: %s arrived before its deliver_at, %s", handler, message.Id, deliverAt)
	}
	switch {
	case message.Type == failingType && delivery.Attempt == 1:
		return harness.NewNackOutcome(delivery, "injected nack")
	case message.Type == rejectedType && !delivery.Replay:
		return harness.NewRejectOutcome(delivery, "injected rejection")
	}
	if _, err := a.pool.Exec(ctx, chaos.InsertEffectSQL, handler, message.Id, string(message.Key), delivery.Token); err != nil {
		return harness.NewNackOutcome(delivery, err.Error())
	}
	return harness.NewCommittedOutcome(delivery)
}

// writeEvent executes sql, which is publishSQL, insertSQL or insertAdoptedSQL, for e.
func (a *application) writeEvent(ctx context.Context, querier harness.Querier, sql string, e event) error {
	if e.deliverAt != nil {
		a.mutex.Lock()
		a.deliverAtByID[e.id] = *e.deliverAt
		a.mutex.Unlock()
	}
	_, err := querier.Exec(ctx, sql, e.id, e.eventType, chaos.BuildPayload(e.id, e.eventType), e.key,
		getTopicName(a.run, e.topic), e.deliverAt, e.correlationID)
	if err != nil {
		return fmt.Errorf("publishing key %q as role %s: %w", e.key, a.role, err)
	}
	return nil
}

// publishEvent commits e with sql, and expects exactly one effect of it.
func (a *application) publishEvent(ctx context.Context, sql string, e event) error {
	a.expectEffect(e)
	return a.writeEvent(ctx, a.pool, sql, e)
}

// expectEffect requires exactly one effect of e: unless e is delayed, after those of the events of
// its key that were passed earlier.
func (a *application) expectEffect(e event) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	expected := checker.Event{ID: e.id, Type: e.eventType, Key: e.key}
	if e.deliverAt == nil {
		expected.Version = len(a.expectedByTopic[e.topic]) + 1
	}
	a.expectedByTopic[e.topic] = append(a.expectedByTopic[e.topic], expected)
}

// findViolations compares the effects with the expected ones. A delayed event that is due after
// dueBy may have one effect or none.
func (a *application) findViolations(ctx context.Context, dueBy time.Time) (violations []checker.Violation, err error) {
	for _, topic := range topics {
		effects, err := chaos.ReadEffects(ctx, a.pool, topic)
		if err != nil {
			return nil, err
		}
		a.mutex.Lock()
		expected := slices.DeleteFunc(slices.Clone(a.expectedByTopic[topic]), func(e checker.Event) bool {
			return a.deliverAtByID[e.ID].After(dueBy) &&
				!slices.ContainsFunc(effects, func(effect checker.Effect) bool { return effect.ID == e.ID })
		})
		a.mutex.Unlock()
		violations = append(violations,
			checker.FindHandlerViolations(expected, checker.Handler{Name: topic, IsExactlyOnce: true, Effects: effects})...)
	}
	return violations, nil
}

// checkEffectsAreComplete returns an error while an expected effect that is due by dueBy is missing.
func (a *application) checkEffectsAreComplete(ctx context.Context, dueBy time.Time) error {
	violations, err := a.findViolations(ctx, dueBy)
	for _, violation := range violations {
		if violation.Kind == checker.Lost {
			return errors.New(violation.Detail)
		}
	}
	return err
}

// verifyEffects adds the violations in the final effects to the run's result.
func (a *application) verifyEffects(ctx context.Context) error {
	violations, err := a.findViolations(ctx, time.Time{})
	for _, violation := range violations {
		a.run.AddViolation(violation.Kind, "%s", violation.Detail)
	}
	return err
}

// getNextDeliverAt returns the earliest deliver_at that is in the future.
func (a *application) getNextDeliverAt() (next time.Time) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, deliverAt := range a.deliverAtByID {
		if deliverAt.After(time.Now()) && (next.IsZero() || deliverAt.Before(next)) {
			next = deliverAt
		}
	}
	return next
}
