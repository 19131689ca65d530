package harness

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "sidepost/tests/support/stubs/sidepostv1"
)

// Subscription is an attached Subscribe stream on a dedicated connection.
type Subscription struct {
	conn      *grpc.ClientConn
	stream    pb.Sidecar_SubscribeClient
	sendMutex sync.Mutex
}

// Dial creates a client connection to a sidecar.
func Dial(address string) (*grpc.ClientConn, error) {
	return grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
}

// Subscribe returns once the sidecar has confirmed the stream. Cancelling ctx ends the stream.
func Subscribe(ctx context.Context, address string, open *pb.Open) (*Subscription, error) {
	conn, err := Dial(address)
	if err != nil {
		return nil, err
	}
	s := &Subscription{conn: conn}
	if s.stream, err = pb.NewSidecarClient(conn).Subscribe(ctx); err == nil {
		_ = s.stream.Send(&pb.SubscribeRequest{Open: open}) // Recv returns the status of a failure
		_, err = s.stream.Recv()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Receive waits for the next deliveries. It is not safe for concurrent use.
func (s *Subscription) Receive() ([]*pb.Delivery, error) {
	response, err := s.stream.Recv()
	return response.GetDeliveries(), err
}

// Send sends outcomes. It is safe for concurrent use.
func (s *Subscription) Send(outcomes ...*pb.Outcome) error {
	s.sendMutex.Lock()
	defer s.sendMutex.Unlock()
	return s.stream.Send(&pb.SubscribeRequest{Outcomes: outcomes})
}

// HalfClose releases the unsettled deliveries; Receive then returns io.EOF.
func (s *Subscription) HalfClose() error {
	s.sendMutex.Lock()
	defer s.sendMutex.Unlock()
	return s.stream.CloseSend()
}

// Close closes the connection abruptly, like an application crash.
func (s *Subscription) Close() {
	_ = s.conn.Close() // fails only when already closed
}

// NewAckOutcome returns the outcome of a handled delivery.
func NewAckOutcome(delivery *pb.Delivery) *pb.Outcome {
	return &pb.Outcome{Token: delivery.Token, Result: &pb.Outcome_Ack{Ack: &pb.Ack{}}}
}

// NewCommittedOutcome returns the outcome that follows a transaction which called sidepost.ack.
func NewCommittedOutcome(delivery *pb.Delivery) *pb.Outcome {
	return &pb.Outcome{Token: delivery.Token, Result: &pb.Outcome_Committed{Committed: &pb.Committed{}}}
}

// NewNackOutcome returns the outcome of a failed attempt.
func NewNackOutcome(delivery *pb.Delivery, reason string) *pb.Outcome {
	return &pb.Outcome{Token: delivery.Token, Result: &pb.Outcome_Nack{Nack: &pb.Nack{Error: reason}}}
}

// NewRejectOutcome returns the outcome that dead-letters a message without a retry.
func NewRejectOutcome(delivery *pb.Delivery, reason string) *pb.Outcome {
	return &pb.Outcome{Token: delivery.Token, Result: &pb.Outcome_Reject{Reject: &pb.Reject{Error: reason}}}
}

// ServeHandler subscribes at address until ctx is done, and resubscribes when the stream fails. It
// calls handle on a new goroutine for each delivery, and sends the outcome unless that is nil. As
// in a real application, those calls continue after their stream has failed.
func ServeHandler(ctx context.Context, address string, open *pb.Open, handle func(*pb.Delivery) *pb.Outcome) {
	for Sleep(ctx, 50*time.Millisecond) {
		stream, err := Subscribe(ctx, address, open)
		if err != nil {
			continue
		}
		for err == nil {
			var deliveries []*pb.Delivery
			deliveries, err = stream.Receive()
			for _, delivery := range deliveries {
				go func() {
					if outcome := handle(delivery); outcome != nil {
						_ = stream.Send(outcome) // Receive returns the stream's error
					}
				}()
			}
		}
		stream.Close()
	}
}
