package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/twmb/franz-go/pkg/kgo"

	"sidepost/tests/support/checker"
	"sidepost/tests/support/harness"
)

// riverTuning configures River, and the Kafka consumer that inserts its jobs.
type riverTuning struct {
	workerCount     int
	cooldownMillis  int // between fetches
	insertBatchSize int // of the consumer, in jobs
}

// The best settings found by `scripts/bench --only sweep`.
var (
	queuedRiver    = riverTuning{workerCount: 5000, cooldownMillis: 1}
	consumingRiver = riverTuning{workerCount: 2000, cooldownMillis: 2, insertBatchSize: 2000}
)

type eventJob struct {
	ID      string          `json:"id" river:"unique"`
	Handler int             `json:"handler" river:"unique"`
	Payload json.RawMessage `json:"payload"`
}

func (eventJob) Kind() string { return "event" }

// A riverQueue runs jobs in this process. A job only records its event's index.
type riverQueue struct {
	*database
	pool     *pgxpool.Pool
	client   *river.Client[pgx.Tx]
	checkers []*checker.ArrivalChecker // one for each handler
}

func (e *environment) newRiver(tuning riverTuning, w workload, handlerCount int, endpoints endpoints) *riverQueue {
	q := &riverQueue{database: e.newDatabase()}
	q.pool = must(pgxpool.New(e.ctx, q.BuildProxiedURL(endpoints.postgres)+"?pool_max_conns=16"))
	driver := riverpgxv5.New(q.pool)
	must(must(rivermigrate.New(driver, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})).
		Migrate(e.ctx, rivermigrate.DirectionUp, nil))
	for range handlerCount {
		q.checkers = append(q.checkers, w.newUnorderedChecker())
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[eventJob]) error {
		q.checkers[job.Args.Handler].RecordArrival(parseEventIndex(job.Args.Payload), time.Now())
		return nil
	}))
	cooldown := time.Duration(tuning.cooldownMillis) * time.Millisecond
	q.client = must(river.NewClient(driver, &river.Config{
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: tuning.workerCount}},
		Workers:           workers,
		FetchCooldown:     cooldown,
		FetchPollInterval: max(cooldown, 20*time.Millisecond),
		JobTimeout:        -1,
		Logger:            slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	}))
	return q
}

// measureJobs starts the workers, and times them until every job's completion is committed.
func (q *riverQueue) measureJobs(jobCount int, hasStarted func() bool) measurement {
	completions, unsubscribe := q.client.SubscribeConfig(&river.SubscribeConfig{
		ChanSize: jobCount, Kinds: []river.EventKind{river.EventKindJobCompleted},
	})
	defer unsubscribe()
	panicOnError(q.client.Start(q.ctx))
	defer func() { panicOnError(q.client.Stop(q.ctx)) }()
	result := drain{
		eventCount: jobCount, hasStarted: hasStarted, countCompleted: func() int { return len(completions) },
	}.measure(q.ctx)
	q.expectCount(jobCount, "SELECT count(*) FROM river_job WHERE state = 'completed'")
	for _, arrivals := range q.checkers {
		panicOnError(arrivals.CheckArrivals())
	}
	return result
}

func (q *riverQueue) drop() {
	q.pool.Close()
	q.database.drop()
}

// measureRiverQueuedToAck runs jobs that are already in the table. They have no unique key, and the
// table is analyzed; both favour River.
func (e *environment) measureRiverQueuedToAck(tuning riverTuning, w workload) measurement {
	q := e.newRiver(tuning, w, 1, e.direct)
	defer q.drop()
	q.loadTable("river_job", []string{"kind", "max_attempts", "args"}, w, func(n int) []any {
		return []any{eventJob{}.Kind(), river.MaxAttemptsDefault, eventJob{Payload: w.buildPayload(n)}}
	})
	q.exec("ANALYZE river_job")
	return q.measureJobs(w.eventCount, startImmediately)
}

// measureRiverKafkaToAck consumes t into River, one job per event and handler, and runs the jobs.
func (e *environment) measureRiverKafkaToAck(
	tuning riverTuning, t *topics, handlerCount int, endpoints endpoints,
) measurement {
	q := e.newRiver(tuning, t.workload, handlerCount, endpoints)
	defer q.drop()
	consumer := newKafkaClient(endpoints.kafka, kgo.ConsumeTopics(t.listTopics()...),
		kgo.ConsumerGroup(harness.GenerateUniqueName("river")), kgo.AutoCommitMarks())
	defer consumer.Close()
	var stored atomic.Int64
	defer runInBackground(func() {
		batch := max(1, min(tuning.insertBatchSize, 10_000_000/t.payloadBytes)/handlerCount)
		for int(stored.Load()) < t.eventCount {
			fetches := consumer.PollRecords(e.ctx, batch)
			panicOnError(fetches.Err())
			records := fetches.Records()
			must(q.client.InsertMany(e.ctx, buildJobs(records, handlerCount)))
			consumer.MarkCommitRecords(records...)
			stored.Add(int64(len(records)))
		}
	})()
	return q.measureJobs(t.eventCount*handlerCount, func() bool { return stored.Load() > 0 })
}

func buildJobs(records []*kgo.Record, handlerCount int) (jobs []river.InsertManyParams) {
	unique := &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}}
	for _, record := range records {
		for handler := range handlerCount {
			job := eventJob{ID: string(record.Headers[0].Value), Handler: handler, Payload: record.Value}
			jobs = append(jobs, river.InsertManyParams{Args: job, InsertOpts: unique})
		}
	}
	return jobs
}
