package main

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"

	"google.golang.org/grpc"

	"sidepost/tests/support/checker"
	"sidepost/tests/support/harness"
	pb "sidepost/tests/support/stubs/sidepostv1"
)

// An attachFunc connects one handler per checker, which acks every delivery. The checkers have
// recorded every arrival once detach returns.
type attachFunc func(s service, checkers []*checker.ArrivalChecker) (detach func())

// maxInFlight equals the number of River's workers.
const maxInFlight = 5000

// attachGoStreams subscribes every handler on every replica.
func (e *environment) attachGoStreams(s service, checkers []*checker.ArrivalChecker) (detach func()) {
	ctx, cancel := context.WithCancel(e.ctx)
	e.addCleanup(cancel)
	var streams []func()
	for _, sidecar := range s {
		for i, arrivals := range checkers {
			stream := must(harness.Subscribe(ctx, sidecar.GRPCAddress, &pb.Open{Handler: getHandlerName(i),
				MaxInFlight: maxInFlight}))
			streams = append(streams, func() {
				defer stream.Close()
				if err := ackDeliveries(stream, arrivals); ctx.Err() == nil {
					panicOnError(err)
				}
			})
		}
	}
	waitForExit := runInBackground(func() { runInParallel(len(streams), func(i int) { streams[i]() }) })
	return func() {
		cancel()
		waitForExit()
	}
}

func ackDeliveries(stream *harness.Subscription, arrivals *checker.ArrivalChecker) error {
	for {
		deliveries, err := stream.Receive()
		if err != nil {
			return err
		}
		now, outcomes := time.Now(), make([]*pb.Outcome, len(deliveries))
		for i, delivery := range deliveries {
			arrivals.RecordArrival(parseEventIndex(delivery.Message.Payload), now)
			outcomes[i] = harness.NewAckOutcome(delivery)
		}
		if err := stream.Send(outcomes...); err != nil {
			return err
		}
	}
}

type callbackServer struct {
	pb.UnimplementedHandlerServer
	arrivals *checker.ArrivalChecker
}

func (c callbackServer) Handle(_ context.Context, delivery *pb.Delivery) (*pb.Outcome, error) {
	c.arrivals.RecordArrival(parseEventIndex(delivery.Message.Payload), time.Now())
	return harness.NewAckOutcome(delivery), nil
}

// newCallbackAttachFunc serves one callback handler at address.
func newCallbackAttachFunc(address string) attachFunc {
	return func(_ service, checkers []*checker.ArrivalChecker) func() {
		server, listener := grpc.NewServer(), must(net.Listen("tcp", address))
		pb.RegisterHandlerServer(server, callbackServer{arrivals: checkers[0]})
		waitForExit := runInBackground(func() { panicOnError(server.Serve(listener)) })
		return func() {
			server.Stop()
			waitForExit()
		}
	}
}

// attachPythonStream runs handler.py for one handler. scripts/bench puts its stubs on PYTHONPATH.
func (e *environment) attachPythonStream(s service, checkers []*checker.ArrivalChecker) (detach func()) {
	python := exec.CommandContext(e.ctx, "/usr/bin/python3", "tests/bench/handler.py", s[0].GRPCAddress,
		getHandlerName(0), strconv.Itoa(maxInFlight), strconv.Itoa(checkers[0].GetEventCount()))
	python.Stderr = os.Stderr
	lines := bufio.NewScanner(must(python.StdoutPipe()))
	panicOnError(python.Start())
	lines.Scan() // the line "subscribed"
	return func() {
		for lines.Scan() {
			checkers[0].RecordArrival(parseEventIndex(lines.Bytes()), time.Now())
		}
		panicOnError(errors.Join(lines.Err(), python.Wait()))
	}
}

// measurePublishRate sends the workload through Sidecar.Publish, from throughputClientCount
// clients.
func (e *environment) measurePublishRate(s service, w workload, eventsPerCall int) float64 {
	conn := must(harness.Dial(s[0].GRPCAddress))
	defer conn.Close()
	start := time.Now()
	runInParallel(throughputClientCount, func(client int) {
		var events []*pb.Event
		for n := client; n < w.eventCount; n += throughputClientCount {
			key := string(w.getKey(n))
			events = append(events, &pb.Event{Type: eventType, Topic: w.getTopic(n), Key: &key, Payload: w.buildPayload(n)})
			if len(events) == eventsPerCall || n+throughputClientCount >= w.eventCount {
				must(pb.NewSidecarClient(conn).Publish(e.ctx, &pb.PublishRequest{Events: events}))
				events = nil
			}
		}
	})
	return float64(w.eventCount) / time.Since(start).Seconds()
}
