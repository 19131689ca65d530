package chaos

import (
	"context"
	"hash/fnv"
	"net"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/grpc"

	"sidepost/tests/support/checker"
	"sidepost/tests/support/harness"
	pb "sidepost/tests/support/stubs/sidepostv1"
)

// InsertEffectSQL acks token $4 and records an effect of handler $1 for event id $2 with key $3.
// The rank is read from the statement's snapshot without a lock, so an effect that starts before
// its predecessor has committed gets the same rank.
const InsertEffectSQL = `
INSERT INTO effects
SELECT $1, $2, $3, (SELECT coalesce(max(rank), 0) + 1 FROM effects WHERE handler = $1 AND key = $3)
WHERE sidepost.ack($4)`

const hangDuration = ackTimeout * 3 / 2

// application is the service instance of one replica, from its start to its crash.
type application struct {
	pb.UnimplementedHandlerServer
	run        *Run
	pool       *pgxpool.Pool
	server     *grpc.Server
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
}

func startApplication(r *Run, sidecarAddress, callbackAddress string) (*application, error) {
	config, err := pgxpool.ParseConfig(r.Database.URL)
	if err != nil {
		return nil, err
	}
	config.MaxConns = 8
	listener, err := net.Listen("tcp", callbackAddress)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	a := &application{run: r, server: grpc.NewServer(), cancel: cancel}
	if a.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		cancel()
		return nil, err
	}
	pb.RegisterHandlerServer(a.server, a)
	a.goroutines.Go(func() { _ = a.server.Serve(listener) }) // returns when crash stops the server
	for _, handler := range r.Handlers {
		if handler.isCallback {
			continue
		}
		a.goroutines.Go(func() {
			harness.ServeHandler(ctx, sidecarAddress, &pb.Open{Handler: handler.name, MaxInFlight: 64},
				func(delivery *pb.Delivery) *pb.Outcome { return a.handleDelivery(ctx, handler, delivery) })
		})
	}
	return a, nil
}

// crash closes every connection without waiting for the work in flight.
func (a *application) crash() {
	a.cancel()
	a.server.Stop()
	a.goroutines.Wait()
	a.pool.Close()
}

// Handle implements the gRPC service of ExactlyOnceCallbackHandler.
func (a *application) Handle(ctx context.Context, delivery *pb.Delivery) (*pb.Outcome, error) {
	if outcome := a.handleDelivery(ctx, ExactlyOnceCallbackHandler, delivery); outcome != nil {
		return outcome, nil
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

// handlerBehavior is the failure, if any, that is injected into one attempt.
type handlerBehavior int

const (
	succeed handlerBehavior = iota
	nack
	rollBack         // and sends the outcome `committed` anyway
	hangBeforeEffect // exceeds the deadline, and then runs concurrently with the next attempt
	hangThenCommit   // exceeds the deadline while holding the locks of sidepost.ack
	hangThenRollBack
	omitOutcome // after the effect is committed
)

// chooseBehavior is a pure function of the handler, the event id and the attempt. Only attempts 1
// and 2 get a failure, so no message reaches max_attempts because of it.
func (a *application) chooseBehavior(handler Handler, delivery *pb.Delivery) handlerBehavior {
	hash := fnv.New32a()
	hash.Write([]byte{byte(delivery.Attempt)})
	hash.Write([]byte(handler.name + delivery.Message.Id))
	switch sample := handlerBehavior(hash.Sum32() % 10_000); {
	case delivery.Attempt > 2:
		return succeed
	case sample >= 9_900:
		return nack
	case sample >= 9_880:
		return rollBack
	case sample >= hangBeforeEffect && sample <= omitOutcome && a.run.InjectHangs:
		return sample
	default:
		return succeed
	}
}

// handleDelivery returns the outcome to send, or nil for none.
func (a *application) handleDelivery(ctx context.Context, handler Handler, delivery *pb.Delivery) *pb.Outcome {
	message := delivery.Message
	a.run.observations.recordAttempt(delivery.Attempt)
	a.run.CheckPayload(handler.name, message)
	behavior := a.chooseBehavior(handler, delivery)
	switch {
	case behavior == nack:
		return harness.NewNackOutcome(delivery, "injected nack")
	case message.Type == poisonType:
		return harness.NewRejectOutcome(delivery, poisonType)
	case behavior == hangBeforeEffect && !harness.Sleep(ctx, hangDuration):
		return nil
	}
	outcome := harness.NewCommittedOutcome(delivery)
	if !handler.isExactlyOnce {
		a.run.observations.recordPlainAckEffect(message.Id)
		outcome = harness.NewAckOutcome(delivery)
	} else if err := a.insertEffect(ctx, behavior, handler.name, message.Id, string(message.Key), delivery.Token); err != nil {
		outcome = harness.NewNackOutcome(delivery, err.Error())
	}
	if behavior == omitOutcome {
		return nil
	}
	return outcome
}

// CheckPayload adds a violation unless the payload of message equals that of BuildPayload.
func (r *Run) CheckPayload(handlerName string, message *pb.Message) {
	if string(message.Payload) != BuildPayload(message.Id, message.Type) {
		r.AddViolation(checker.Altered, "%s: the payload of %s differs from the published one", handlerName, message.Id)
	}
}

// insertEffect runs InsertEffectSQL with args, and commits or rolls back according to behavior.
func (a *application) insertEffect(ctx context.Context, behavior handlerBehavior, args ...any) error {
	if behavior != rollBack && behavior != hangThenCommit && behavior != hangThenRollBack {
		_, err := a.pool.Exec(ctx, InsertEffectSQL, args...)
		return err
	}
	tx, err := a.pool.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback(ctx)
	if _, err := tx.Exec(ctx, InsertEffectSQL, args...); err != nil {
		return err
	}
	if behavior != rollBack {
		harness.Sleep(ctx, hangDuration)
	}
	if behavior == hangThenCommit {
		return tx.Commit(ctx)
	}
	return nil
}
