// Payments charges each placed order, and publishes PaymentCaptured in the same transaction.
package main

//go:generate sh -c "protoc -I ../../proto --go_out=. --go-grpc_out=. --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --plugin=protoc-gen-go-grpc=$(go tool -n protoc-gen-go-grpc) sidepost/v1/sidecar.proto"

import (
	"cmp"
	"context"
	"encoding/json"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "payments/sidepost/v1"
)

type order struct {
	ID int64 `json:"order"`
}

func chargeOrder(ctx context.Context, db *pgxpool.Pool, delivery *pb.Delivery) error {
	var placed order
	if err := json.Unmarshal(delivery.Message.Payload, &placed); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		var isAcked bool
		err := tx.QueryRow(ctx, "SELECT sidepost.ack($1)", delivery.Token).Scan(&isAcked)
		if err != nil || !isAcked {
			return err
		}
		if _, err := tx.Exec(ctx, "INSERT INTO payments VALUES ($1)", placed.ID); err != nil {
			return err
		}
		// pgx takes its parameters' types from the server, so a cast chooses the encoding.
		_, err = tx.Exec(ctx,
			"SELECT sidepost.publish('PaymentCaptured', $1::json, key => $2::int8, headers => $3::json)",
			placed, placed.ID, map[string]string{"language": "go"})
		return err
	})
}

// subscribe handles deliveries until the stream ends.
func subscribe(ctx context.Context, db *pgxpool.Pool, sidecar pb.SidecarClient) error {
	stream, err := sidecar.Subscribe(ctx, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	request := &pb.SubscribeRequest{Open: &pb.Open{Handler: "charge"}}
	for {
		if request.Open != nil || len(request.Outcomes) > 0 {
			_ = stream.Send(request) // if it fails, Recv returns the error
		}
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		request = &pb.SubscribeRequest{}
		for _, delivery := range response.Deliveries {
			outcome := &pb.Outcome{Token: delivery.Token}
			if err := chargeOrder(ctx, db, delivery); err != nil {
				outcome.Result = &pb.Outcome_Nack{Nack: &pb.Nack{Error: err.Error()}}
			} else {
				outcome.Result = &pb.Outcome_Committed{Committed: &pb.Committed{}}
			}
			request.Outcomes = append(request.Outcomes, outcome)
		}
	}
}

func main() {
	ctx := context.Background()
	db, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := db.Exec(ctx, "CREATE TABLE IF NOT EXISTS payments (order_id bigint)"); err != nil {
		log.Fatal(err)
	}
	conn, err := grpc.NewClient(cmp.Or(os.Getenv("SIDEPOST_ADDRESS"), "127.0.0.1:7422"),
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	for {
		log.Printf("resubscribing: %v", subscribe(ctx, db, pb.NewSidecarClient(conn)))
		time.Sleep(time.Second)
	}
}
