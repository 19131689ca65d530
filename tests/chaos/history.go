package chaos

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sidepost/tests/support/checker"
	"sidepost/tests/support/harness"
)

// progressTimeout is how long the backlog may fail to shrink after the last fault.
const progressTimeout = time.Minute

// verifyHistory waits for the backlog to clear, stops the replicas and checks the final state.
func verifyHistory(ctx context.Context, r *Run) error {
	conn, err := pgx.Connect(ctx, r.Database.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	loadEndTime, result := time.Now(), &r.result
	var history checker.History
	if history.Backlog, err = r.waitForEmptyBacklog(ctx, conn); err != nil {
		return err
	}
	result.BacklogClearTime = time.Since(loadEndTime)
	for _, replica := range r.Replicas {
		replica.stop()
	}
	if err := r.readDatabase(ctx, conn, &history); err != nil {
		return err
	}
	if history.Kafka, err = r.readKafka(ctx, history.Committed); err != nil {
		return err
	}

	result.FaultCount = int(r.faultCount.Load())
	result.EventCount, result.RecordCount = len(history.Committed), len(history.Kafka)
	result.DeadLetterCount = len(history.DeadLetters)
	for _, handler := range history.Handlers {
		result.EffectCount += len(handler.Effects)
	}
	result.Latencies, result.HighestAttempt = r.observations.getLatencies(), r.observations.highestAttempt
	if r.IsVerbose && len(result.Latencies) > 0 {
		slowestID := result.Latencies[len(result.Latencies)-1].EventID
		searchOutput, err := r.Replicas[0].Sidecar.RunCommand(ctx, "search", "--id", slowestID)
		if err != nil {
			return err
		}
		log.Printf("the event with the highest latency:\n%s", searchOutput)
	}
	for _, violation := range checker.FindViolations(history) {
		r.AddViolation(violation.Kind, "%s", violation.Detail)
	}
	return nil
}

// waitForEmptyBacklog returns 0, or the size of a backlog that has not shrunk for progressTimeout.
func (r *Run) waitForEmptyBacklog(ctx context.Context, conn *pgx.Conn) (int, error) {
	committedCount, err := harness.QueryValue[int](ctx, conn, "SELECT count(*) FROM committed")
	if err != nil {
		return 0, err
	}
	minBacklog, lastProgressTime := -1, time.Now()
	for harness.Sleep(ctx, 500*time.Millisecond) {
		counts, err := harness.CountStageRows(ctx, conn, r.topics[:], r.RetainedEventCount)
		if err != nil {
			return 0, err
		}
		unconsumedCount := max(0, committedCount-counts.InboxRows-counts.OutboxDeadLetters)
		// An unconsumed event outweighs the queue rows that it becomes, so any progress lowers the sum.
		backlog := unconsumedCount*(len(r.Handlers)+1) + counts.QueueRows
		switch {
		case backlog == 0:
			return 0, nil
		case minBacklog < 0 || backlog < minBacklog:
			minBacklog, lastProgressTime = backlog, time.Now()
		case time.Since(lastProgressTime) > progressTimeout:
			status, err := r.Replicas[0].Sidecar.RunCommand(ctx, "status")
			log.Printf("no progress for %s, with %d events not in the inbox and %d queued; status (error: %v):\n%s",
				progressTimeout, unconsumedCount, counts.QueueRows, err, status)
			return unconsumedCount + counts.QueueRows, nil
		}
	}
	return 0, ctx.Err()
}

// ReadEffects returns the effects that InsertEffectSQL has recorded for a handler.
func ReadEffects(ctx context.Context, querier harness.Querier, handlerName string) ([]checker.Effect, error) {
	return harness.QueryRows[checker.Effect](ctx, querier,
		`SELECT id::text, rank FROM effects WHERE handler = $1`, handlerName)
}

func (r *Run) readDatabase(ctx context.Context, conn *pgx.Conn, history *checker.History) (err error) {
	history.Committed, err = harness.QueryRows[checker.Event](ctx, conn, `
		SELECT id::text, type, coalesce(key, ''), version, type = $1, type = $2 FROM committed`,
		OversizedType, poisonType)
	if err != nil {
		return err
	}
	for _, handler := range r.Handlers {
		effects := r.observations.plainAckEffects
		if handler.isExactlyOnce {
			if effects, err = ReadEffects(ctx, conn, handler.name); err != nil {
				return err
			}
		}
		history.Handlers = append(history.Handlers, checker.Handler{
			Name: handler.name, Types: handler.types, IsExactlyOnce: handler.isExactlyOnce, Effects: effects,
		})
	}
	deadLetters, err := harness.ListDeadLetters(ctx, conn, r.topics[:])
	for _, deadLetter := range deadLetters {
		history.DeadLetters = append(history.DeadLetters, checker.DeadLetter(deadLetter))
	}
	return err
}

func (r *Run) countKafkaRecords(ctx context.Context) (recordCount int64, err error) {
	endOffsets, err := r.KafkaAdmin.ListEndOffsets(ctx, r.topics[:]...)
	endOffsets.Each(func(end kadm.ListedOffset) { recordCount += end.Offset })
	return recordCount, errors.Join(err, endOffsets.Error())
}

// readKafka reads every record of both topics with franz-go, which shares no code with librdkafka.
func (r *Run) readKafka(ctx context.Context, committed []checker.Event) ([]checker.Record, error) {
	var recordCount int64
	err := harness.WaitUntil(ctx, progressTimeout, time.Second, func(ctx context.Context) (err error) {
		recordCount, err = r.countKafkaRecords(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	client, err := r.newKafkaClient(kgo.ConsumeTopics(r.topics[:]...))
	if err != nil {
		return nil, err
	}
	defer client.Close()

	eventsByID := make(map[string]checker.Event, len(committed))
	for _, event := range committed {
		eventsByID[event.ID] = event
	}
	ctx, cancel := context.WithTimeout(ctx, 5*progressTimeout)
	defer cancel()
	var records []checker.Record
	for int64(len(records)) < recordCount {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil, fmt.Errorf("read %d of Kafka's %d records: %w", len(records), recordCount, ctx.Err())
		}
		fetches.EachRecord(func(record *kgo.Record) {
			headers := map[string]string{}
			for _, header := range record.Headers {
				headers[header.Key] = string(header.Value)
			}
			id := headers["event-id"]
			if event, isCommitted := eventsByID[id]; isCommitted && !matchesNativeFormat(record, headers, event) {
				r.AddViolation(checker.Altered, "Kafka: %+v has key %q and headers %v",
					event, record.Key, headers)
			}
			records = append(records,
				checker.Record{ID: id, Partition: fmt.Sprint(record.Topic, "/", record.Partition)})
		})
	}
	return records, nil
}

// matchesNativeFormat reports whether a record has the documented key, value, headers and partition.
func matchesNativeFormat(record *kgo.Record, headers map[string]string, event checker.Event) bool {
	key := event.Key
	if key == "" {
		key = strings.ReplaceAll(event.ID, "-", "")
	}
	javaPartition := kgo.StickyKeyPartitioner(nil).ForTopic(record.Topic).Partition(record, partitionCount)
	_, timeErr := time.Parse(time.RFC3339, headers["occurred-at"])
	return string(record.Key) == key && int(record.Partition) == javaPartition &&
		string(record.Value) == BuildPayload(event.ID, event.Type) && timeErr == nil &&
		headers["event-type"] == event.Type && headers["event-version"] == "1" &&
		headers["correlation-id"] == event.ID && headers["partition-key"] == event.Key &&
		headers["origin"] == "chaos"
}
