package clients

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"sidepost/tests/support/harness"
)

func TestGrpcurlSubscribesAndAcksUsingOnlyReflection(t *testing.T) {
	s := startService(t, "grpcurl", fmt.Sprintf(`
service: %[1]s
postgres: {url: "${DATABASE_URL}"}
publish: {Greeted: %[1]s}
handlers: {greet: {topics: [%[1]s]}}`, harness.GenerateUniqueName("grpcurl")))
	_, err := s.conn.Exec(t.Context(), "SELECT sidepost.publish('Greeted', 'hello', key => 'k')")
	requireNoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	health, err := exec.CommandContext(ctx, "grpcurl", "-plaintext", s.sidecar.GRPCAddress,
		"grpc.health.v1.Health/Check").CombinedOutput()
	if err != nil || !strings.Contains(string(health), `"SERVING"`) {
		t.Errorf("health: %v: %s", err, health)
	}

	grpcurl := exec.CommandContext(ctx, "grpcurl", "-plaintext", "-d", "@", s.sidecar.GRPCAddress,
		"sidepost.v1.Sidecar/Subscribe")
	grpcurl.Stderr = os.Stderr
	requests, err := grpcurl.StdinPipe()
	requireNoError(t, err)
	responses, err := grpcurl.StdoutPipe()
	requireNoError(t, err)
	requireNoError(t, grpcurl.Start())
	fmt.Fprintln(requests, `{"open": {"handler": "greet"}}`)

	var response struct {
		Deliveries []struct {
			Token   string
			Message struct{ Key, Payload []byte }
		}
	}
	for decoder := json.NewDecoder(responses); len(response.Deliveries) == 0; {
		requireNoError(t, decoder.Decode(&response))
	}
	delivery := response.Deliveries[0]
	if string(delivery.Message.Key) != "k" || string(delivery.Message.Payload) != "hello" {
		t.Errorf("got %q", delivery.Message)
	}
	fmt.Fprintf(requests, `{"outcomes": [{"token": %q, "ack": {}}]}`, delivery.Token)
	requireNoError(t, requests.Close())
	requireNoError(t, grpcurl.Wait())
	s.waitForRowCount(t, harness.FinishedTable, 1)
}
