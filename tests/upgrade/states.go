package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/twmb/franz-go/pkg/kadm"

	"sidepost/tests/chaos"
	"sidepost/tests/support/harness"
)

const (
	parkedEventCount = 3
	// preparedCorrelationID lets one `search` find all prepared events, except the erased ones.
	preparedCorrelationID = "prepared"
	unsentKey             = "unsent"
)

// preparedState is an event with the states that `search` must report for its rows, from the
// preparation until completeStates. An empty state means that there is no row.
type preparedState struct {
	event                   event
	outboxState, inboxState string
}

// prepareStates stores every kind of state through the previous release.
func (s *scenario) prepareStates(ctx context.Context) error {
	return runInOrder(ctx, s.prepareDeadLetters, s.prepareReplayed, s.prepareRetrying, s.preparePausedHandler,
		s.prepareErased, s.prepareParked, s.prepareDelayed,
		func(ctx context.Context) error { return s.checkService(ctx, s.previousBinary) })
}

// addState waits for the states of e, and adds them to those that checkStates requires.
func (s *scenario) addState(ctx context.Context, e event, outboxState, inboxState string) error {
	state := preparedState{e, outboxState, inboxState}
	s.states = append(s.states, state)
	return s.waitForState(ctx, s.previousBinary, state)
}

// publishWithState publishes e, expects one effect by the end of the run, and calls addState.
func (s *scenario) publishWithState(ctx context.Context, e event, outboxState, inboxState string) error {
	e.correlationID = new(preparedCorrelationID)
	if err := s.application.publishEvent(ctx, publishSQL, e); err != nil {
		return err
	}
	return s.addState(ctx, e, outboxState, inboxState)
}

// publishAndWait publishes e, and waits until its inbox row has inboxState. It expects no effect.
func (s *scenario) publishAndWait(ctx context.Context, e event, inboxState string) error {
	e.correlationID = new(preparedCorrelationID)
	if err := s.application.writeEvent(ctx, s.application.pool, publishSQL, e); err != nil {
		return err
	}
	return s.waitForState(ctx, s.previousBinary, preparedState{e, "sent", inboxState})
}

func (s *scenario) prepareDeadLetters(ctx context.Context) error {
	if err := s.publishWithState(ctx, newEvent(mainTopic, "dead-in-inbox", rejectedType), "sent", "dead"); err != nil {
		return err
	}
	if err := s.publishWithState(ctx, newEvent(mainTopic, "dead-in-outbox", chaos.OversizedType), "dead", ""); err != nil {
		return err
	}
	// The higher limit lets the replay of completeStates succeed.
	limit := kadm.AlterConfig{Name: "max.message.bytes", Value: new(strconv.Itoa(10 * chaos.SmallTopicMaxBytes))}
	responses, err := s.run.KafkaAdmin.AlterTopicConfigs(ctx, []kadm.AlterConfig{limit}, getTopicName(s.run, mainTopic))
	for _, response := range responses {
		err = errors.Join(err, response.Err)
	}
	return err
}

// replayEvent replays the dead letter of e, and expects its inbox row to stay in inboxState.
func (s *scenario) replayEvent(ctx context.Context, e event, inboxState string) error {
	s.application.expectEffect(e)
	if err := s.runChange(ctx, s.previousBinary, "replay", "--id", e.id); err != nil {
		return err
	}
	return s.addState(ctx, e, "sent", inboxState)
}

func (s *scenario) prepareReplayed(ctx context.Context) error {
	e := newEvent(mainTopic, "replayed", rejectedType)
	if err := s.publishAndWait(ctx, e, "dead"); err != nil {
		return err
	}
	return s.replayEvent(ctx, e, "finished")
}

// prepareRetrying leaves a message between attempts 1 and 2, and another queued behind it.
func (s *scenario) prepareRetrying(ctx context.Context) error {
	if err := s.publishWithState(ctx, newEvent(retryingTopic, "retrying", failingType), "sent", "failing"); err != nil {
		return err
	}
	return s.publishWithState(ctx, newEvent(retryingTopic, "retrying", acceptedType), "sent", "waiting")
}

// preparePausedHandler leaves a new message, and then a replay of an older one, in a paused queue.
func (s *scenario) preparePausedHandler(ctx context.Context) error {
	rejected := newEvent(pausedTopic, "paused", rejectedType)
	if err := s.publishAndWait(ctx, rejected, "dead"); err != nil {
		return err
	}
	if err := s.runChange(ctx, s.previousBinary, "pause", pausedTopic); err != nil {
		return err
	}
	// No report shows when every replica has applied the pause. The documented delay is 1 s.
	harness.Sleep(ctx, 2*time.Second)
	if err := s.publishWithState(ctx, newEvent(pausedTopic, "paused", acceptedType), "sent", "waiting"); err != nil {
		return err
	}
	return s.replayEvent(ctx, rejected, "waiting")
}

// prepareErased erases a finished, a dead and a queued message. Only the first has an effect.
func (s *scenario) prepareErased(ctx context.Context) error {
	for _, erased := range []struct{ topic, eventType, inboxState string }{
		{mainTopic, acceptedType, "finished"}, {mainTopic, rejectedType, "dead"}, {pausedTopic, acceptedType, "waiting"},
	} {
		e := newEvent(erased.topic, "erased-"+erased.inboxState, erased.eventType)
		if erased.inboxState == "finished" {
			s.application.expectEffect(e)
		}
		if err := s.publishAndWait(ctx, e, erased.inboxState); err != nil {
			return err
		}
		if err := s.runChange(ctx, s.previousBinary, "erase", "--key", e.key); err != nil {
			return err
		}
		if err := s.addState(ctx, e, "erased", "erased"); err != nil {
			return err
		}
	}
	return nil
}

func (s *scenario) prepareParked(ctx context.Context) error {
	for range parkedEventCount {
		if err := s.application.publishEvent(ctx, publishSQL, newEvent(missingTopic, "parked", acceptedType)); err != nil {
			return err
		}
	}
	return s.waitForParkedCount(ctx, parkedEventCount)
}

func (s *scenario) waitForParkedCount(ctx context.Context, expected int) error {
	return s.waitForRowCount(ctx, "parked rows", expected, func(ctx context.Context, conn *pgx.Conn) (int, error) {
		return harness.CountParkedRows(ctx, conn, getTopicName(s.run, missingTopic))
	})
}

// waitForRowCount polls countRows, as the schema's owner, until it returns expected.
func (s *scenario) waitForRowCount(
	ctx context.Context, description string, expected int, countRows func(context.Context, *pgx.Conn) (int, error),
) error {
	conn, err := pgx.Connect(ctx, s.run.Database.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return s.waitUntil(ctx, func(ctx context.Context) error {
		count, err := countRows(ctx, conn)
		if err == nil && count != expected {
			err = fmt.Errorf("%d %s, expected %d", count, description, expected)
		}
		return err
	})
}

// prepareDelayed publishes events that become due throughout the run, at intervals of 1 s or 5% of
// their delay, so that one is due soon after finalizing whenever that happens. Another is never due.
func (s *scenario) prepareDelayed(ctx context.Context) error {
	newDelayedEvent := func(delay time.Duration) event {
		e := newEvent(mainTopic, "delayed", acceptedType)
		e.deliverAt = new(time.Now().Add(delay))
		return e
	}
	for delay := time.Second; delay < maxRunDuration; delay += max(time.Second, delay/20) {
		if err := s.application.publishEvent(ctx, publishSQL, newDelayedEvent(delay)); err != nil {
			return err
		}
	}
	return s.publishWithState(ctx, newDelayedEvent(2*maxRunDuration), "delayed", "")
}

// pauseOutbox pauses the outbox with the previous release, and leaves unsent events in it.
func (s *scenario) pauseOutbox(ctx context.Context) error {
	s.isOutboxPaused = true
	if err := s.runChange(ctx, s.previousBinary, "pause", "--outbox"); err != nil {
		return err
	}
	for range 2 {
		if err := s.publishWithState(ctx, newEvent(mainTopic, unsentKey, acceptedType), "waiting", ""); err != nil {
			return err
		}
	}
	return nil
}

func (s *scenario) resumeOutbox(ctx context.Context, binary string) error {
	s.isOutboxPaused = false
	s.states = slices.DeleteFunc(s.states, func(state preparedState) bool { return state.event.key == unsentKey })
	return s.runChange(ctx, binary, "resume", "--outbox")
}

// checkStates requires binary's commands to report every prepared state.
func (s *scenario) checkStates(ctx context.Context, binary string) error {
	var unerasedStates []preparedState
	for _, state := range s.states {
		if state.inboxState != "erased" {
			unerasedStates = append(unerasedStates, state)
		} else if err := s.waitForState(ctx, binary, state); err != nil {
			return err
		}
	}
	if err := s.waitForStates(ctx, binary, unerasedStates, "--correlation-id", preparedCorrelationID); err != nil {
		return err
	}
	if err := s.waitForParkedCount(ctx, parkedEventCount); err != nil {
		return err
	}
	return s.waitForStatus(ctx, binary, func(status statusReport) error {
		var pausedHandlers []string
		for _, handler := range status.Handlers {
			if handler.IsPaused {
				pausedHandlers = append(pausedHandlers, handler.Name)
			}
		}
		if !slices.Equal(pausedHandlers, []string{pausedTopic}) || status.IsOutboxPaused != s.isOutboxPaused {
			return fmt.Errorf("status has the paused handlers %v and outbox_paused=%t, expected [%s] and %t",
				pausedHandlers, status.IsOutboxPaused, pausedTopic, s.isOutboxPaused)
		}
		return nil
	})
}

// checkGrantedRoleAndAdoptedTable requires that the role can publish in each way and ack, and that
// it cannot read payloads.
func (s *scenario) checkGrantedRoleAndAdoptedTable(ctx context.Context) error {
	var e event
	for _, sql := range []string{publishSQL, insertSQL, insertAdoptedSQL} {
		e = newEvent(mainTopic, "granted-role", acceptedType)
		if err := s.application.publishEvent(ctx, sql, e); err != nil {
			return err
		}
	}
	const insufficientPrivilege = "42501"
	_, err := s.application.pool.Exec(ctx, "SELECT payload FROM sidepost.outbox LIMIT 1")
	if pgError, ok := errors.AsType[*pgconn.PgError](err); !ok || pgError.Code != insufficientPrivilege {
		return fmt.Errorf("reading a payload as role %s returned %v, expected SQLSTATE %s",
			s.application.role, err, insufficientPrivilege)
	}
	// The last event suffices: verifyEffects checks the earlier ones of its key.
	return s.waitForRowCount(ctx, "effects of the adopted table's event", 1, func(ctx context.Context, conn *pgx.Conn) (int, error) {
		return harness.QueryValue[int](ctx, conn,
			"SELECT count(*) FROM effects WHERE handler = $1 AND key = $2 AND id = $3", e.topic, e.key, e.id)
	})
}

// completeStates unblocks every prepared state with the current release, waits for the expected
// effects and for one more delayed event, and requires the erased events to stay erased.
func (s *scenario) completeStates(ctx context.Context) error {
	dueBy := s.application.getNextDeliverAt()
	if err := s.application.createTopic(ctx, missingTopic); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"resume", pausedTopic},
		{"retry", "--handler", retryingTopic},
		{"replay", "--topic", getTopicName(s.run, mainTopic)}, // must skip the erased and the replayed
	} {
		if err := s.runChange(ctx, s.CurrentBinary, args...); err != nil {
			return err
		}
	}
	harness.Sleep(ctx, time.Until(dueBy))
	return runInOrder(ctx,
		func(ctx context.Context) error {
			return s.waitUntil(ctx, func(ctx context.Context) error { return s.application.checkEffectsAreComplete(ctx, dueBy) })
		},
		func(ctx context.Context) error { return s.waitForParkedCount(ctx, 0) },
		s.checkErasedEvents)
}

func (s *scenario) checkErasedEvents(ctx context.Context) error {
	for _, state := range s.states {
		if state.inboxState != "erased" {
			continue
		}
		if err := s.waitForState(ctx, s.CurrentBinary, state); err != nil {
			return err
		}
		e := state.event
		payloadFragment := e.id + e.id // only the payload repeats the id without a separator
		err := s.waitForRowCount(ctx, "rows with an erased key or payload", 0, func(ctx context.Context, conn *pgx.Conn) (int, error) {
			return harness.CountRowsContaining(ctx, conn, getTopicName(s.run, e.topic), e.key, payloadFragment)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
