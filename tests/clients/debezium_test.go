//go:build debezium

package clients

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"sidepost/tests/support/checker"
	"sidepost/tests/support/harness"
	pb "sidepost/tests/support/stubs/sidepostv1"
)

const (
	routedTopic      = "outbox.event.order"
	routedPartitions = 6
	orderCount       = 100
	eventsPerPhase   = 3000
)

// startPrivateServers sets DATABASE_URL to a Postgres with wal_level=logical, and KAFKA_BROKERS to
// a broker on which routedTopic does not exist.
func startPrivateServers(t *testing.T) (brokers string) {
	directory, err := os.MkdirTemp("", "debezium") // the servers' user cannot access t.TempDir
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, os.RemoveAll(directory)) })
	requireNoError(t, os.Chmod(directory, 0o755))
	start := func(kind, variable string, args ...string) string {
		server, err := harness.StartServer(t.Context(), kind, filepath.Join(directory, kind), args...)
		requireNoError(t, err)
		t.Cleanup(func() { requireNoError(t, server.RunAction(context.Background(), "destroy")) })
		t.Setenv(variable, server.Endpoint)
		return server.Endpoint
	}
	start("postgres", "DATABASE_URL", "wal_level=logical")
	return start("kafka", "KAFKA_BROKERS")
}

// application numbers each order's events in commit order, and deletes each row as it inserts it.
type application struct {
	committedCount atomic.Int64
	isStopping     atomic.Bool
	writers        errgroup.Group
}

func (a *application) writeEvents(ctx context.Context, url string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for !a.isStopping.Load() && harness.Sleep(ctx, 10*time.Millisecond) {
		endStatement := "COMMIT"
		if rand.IntN(20) == 0 {
			endStatement = "ROLLBACK"
		}
		if _, err := conn.Exec(ctx, fmt.Sprintf(`BEGIN;
			WITH changed AS (UPDATE orders SET n = n + 1 WHERE id = %d RETURNING *)
			INSERT INTO outbox (aggregatetype, aggregateid, type, payload)
			SELECT 'order', id, 'OrderChanged', jsonb_build_object('n', n) FROM changed;
			DELETE FROM outbox WHERE aggregateid = '%[1]d'; %s`, rand.IntN(orderCount), endStatement)); err != nil {
			return err
		}
		if endStatement == "COMMIT" {
			a.committedCount.Add(1)
		}
	}
	return nil
}

func (a *application) waitForPhase(t *testing.T) {
	targetCount := a.committedCount.Load() + eventsPerPhase
	waitUntil(t, func(context.Context) error {
		if committedCount := a.committedCount.Load(); committedCount < targetCount {
			return fmt.Errorf("%d of %d events are committed", committedCount, targetCount)
		}
		return nil
	})
}

// The steps are those of docs/adopt.md.
func TestMigratingFromDebeziumUnderLoadLosesAndReordersNothing(t *testing.T) {
	ctx := t.Context()
	brokers := startPrivateServers(t)
	kafka := createTopic(t, routedTopic, routedPartitions)
	topology := "service: %s\npostgres: {url: '${DATABASE_URL}'}\ntopics: {" + routedTopic + ": {format: debezium}}\n"
	orders := startService(t, "orders", fmt.Sprintf(topology, "orders"))
	billing := startService(t, "billing", fmt.Sprintf(topology, "billing")+
		"handlers: {h: {topics: ["+routedTopic+"], types: [OrderChanged]}}")
	execSQL := func(statement string) {
		_, err := orders.conn.Exec(ctx, statement)
		requireNoError(t, err)
	}
	runSidepost := func(args ...string) {
		_, err := orders.sidecar.RunCommand(ctx, args...)
		requireNoError(t, err)
	}
	execSQL(harness.DebeziumOutboxDDL)
	execSQL(fmt.Sprintf("CREATE TABLE orders AS SELECT id, 0 AS n FROM generate_series(0, %d) id", orderCount))
	execSQL("ALTER TABLE orders ADD PRIMARY KEY (id)")

	connect, err := harness.StartKafkaConnect(ctx, t.TempDir(), brokers, "")
	requireNoError(t, err)
	defer connect.Kill()
	connector := harness.BuildOutboxConnectorConfig(orders.database)
	connector["key.converter"] = "org.apache.kafka.connect.storage.StringConverter"
	connector["value.converter"] = connector["key.converter"]
	requireNoError(t, connect.CallAPI(ctx, "PUT", "/connectors/orders/config", connector))
	orders.waitForQuery(t, "SELECT EXISTS (SELECT FROM pg_stat_replication WHERE state = 'streaming')")

	// Retention must be able to delete while Debezium's publication exists.
	requireNoError(t, harness.DeleteRows(ctx, orders.conn, harness.FinishedTable))

	var app application
	for range 8 {
		app.writers.Go(func() error { return app.writeEvents(ctx, orders.database.URL) })
	}
	app.waitForPhase(t)
	waitUntil(t, func(ctx context.Context) error {
		count, err := harness.CountRows(ctx, billing.conn, harness.InboxTable)
		if err == nil && count == 0 {
			return errors.New("the inbox is empty")
		}
		return err
	})

	// Debezium lags when the trigger is installed, which is when Sidepost could overtake it.
	requireNoError(t, connect.CallAPI(ctx, "PUT", "/connectors/orders/pause", nil))
	app.waitForPhase(t)
	runSidepost("pause", "--outbox")
	runSidepost("adopt", "outbox", "--preset", "debezium", "--apply")
	var adoptedAt string
	requireNoError(t, orders.conn.QueryRow(ctx, "SELECT pg_current_wal_lsn()::text").Scan(&adoptedAt))
	app.waitForPhase(t)
	requireNoError(t, connect.CallAPI(ctx, "PUT", "/connectors/orders/resume", nil))
	orders.waitForQuery(t, "SELECT confirmed_flush_lsn >= $1::text::pg_lsn FROM pg_replication_slots", adoptedAt)
	requireNoError(t, connect.CallAPI(ctx, "DELETE", "/connectors/orders", nil))
	orders.waitForQuery(t, "SELECT NOT active FROM pg_replication_slots")
	runSidepost("resume", "--outbox")
	execSQL("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
	app.waitForPhase(t)
	app.isStopping.Store(true)
	requireNoError(t, app.writers.Wait())

	committedCount := app.committedCount.Load()
	// Event n (from 1) of an order has index (n-1)*orderCount + order, so that its key index is the
	// order. The indexes above an order's last event are recorded after the deliveries.
	eventCounts, err := harness.QueryRows[struct{ Order, Count int }](ctx, orders.conn,
		"SELECT id, n FROM orders WHERE id < $1 ORDER BY n DESC", orderCount)
	requireNoError(t, err)
	maxCount := eventCounts[0].Count
	arrivals := checker.NewExactlyOnceChecker(maxCount*orderCount, orderCount)
	partitions := map[int]int32{}
	var handledCount, sidepostCount int64
	billing.ackMessages(t, func(m *pb.Message) bool {
		var payload struct{ N int }
		requireNoError(t, json.Unmarshal(m.Payload, &payload))
		order, err := strconv.Atoi(string(m.Key))
		requireNoError(t, err)
		arrivals.RecordArrival((payload.N-1)*orderCount+order, time.Now())
		if partition, isKnown := partitions[order]; isKnown && m.Partition != partition {
			t.Fatalf("order %d moved from partition %d to %d", order, partition, m.Partition)
		}
		partitions[order] = m.Partition
		if slices.ContainsFunc(m.Headers, func(h *pb.Header) bool { return h.Name == "event-version" }) {
			sidepostCount++
		}
		handledCount++
		return handledCount < committedCount
	})

	for _, order := range eventCounts {
		for n := order.Count; n < maxCount; n++ {
			arrivals.RecordArrival(n*orderCount+order.Order, time.Now())
		}
	}
	requireNoError(t, arrivals.CheckArrivals())

	var recordCount int64
	for partition := range int32(routedPartitions) {
		end, err := kafka.GetOffset(routedTopic, partition, sarama.OffsetNewest)
		requireNoError(t, err)
		recordCount += end
	}
	waitUntil(t, func(ctx context.Context) error {
		storedCount, err := harness.SumStoredOffsets(ctx, billing.conn)
		if err == nil && int64(storedCount) < recordCount {
			return fmt.Errorf("%d of %d records are consumed", storedCount, recordCount)
		}
		return err
	})
	billing.waitForRowCount(t, harness.InboxTable, int(committedCount))
	t.Logf("%d events handled once and in order: %d from Debezium, %d from Sidepost; %d duplicates dropped",
		handledCount, handledCount-sidepostCount, sidepostCount, recordCount-committedCount)
	if sidepostCount < eventsPerPhase || handledCount-sidepostCount < eventsPerPhase || recordCount == committedCount {
		t.Error("expected events from both relays, and at least one duplicate")
	}
}
