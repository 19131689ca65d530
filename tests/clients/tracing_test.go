package clients

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	collect "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"sidepost/tests/support/harness"
	pb "sidepost/tests/support/stubs/sidepostv1"
)

// The context of the application's own span, which publishes the first event.
const (
	callerTraceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	callerSpanID      = "00f067aa0ba902b7"
	callerTraceparent = "00-" + callerTraceID + "-" + callerSpanID + "-01"
)

type span struct {
	*traces.Span
	service string
}

// collector receives OTLP over gRPC and over HTTP.
type collector struct {
	collect.UnimplementedTraceServiceServer
	mutex sync.Mutex
	spans []span
}

func (c *collector) Export(
	_ context.Context, request *collect.ExportTraceServiceRequest,
) (*collect.ExportTraceServiceResponse, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, resource := range request.ResourceSpans {
		var service string
		for _, attribute := range resource.Resource.Attributes {
			if attribute.Key == "service.name" {
				service = attribute.Value.GetStringValue()
			}
		}
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				c.spans = append(c.spans, span{s, service})
			}
		}
	}
	return &collect.ExportTraceServiceResponse{}, nil
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request collect.ExportTraceServiceRequest
	body, err := io.ReadAll(r.Body)
	if err != nil || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &request) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	_, _ = c.Export(r.Context(), &request) // never fails
}

func (c *collector) serveGRPC(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	server := grpc.NewServer()
	collect.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }() // until Stop
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func (c *collector) waitForSpans(t *testing.T, count int) (spans []span) {
	waitUntil(t, func(context.Context) error {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if spans = slices.Clone(c.spans); len(spans) < count {
			return fmt.Errorf("only %d spans: %v", len(spans), spans)
		}
		return nil
	})
	return spans
}

// demo is the two services of examples/demo, with unique topic names.
type demo struct {
	directory, stubsDirectory, runSuffix string
}

func newDemo(t *testing.T) demo {
	d := demo{filepath.Join(harness.GetRepositoryRoot(), "examples", "demo"), t.TempDir(),
		harness.GenerateUniqueName("")}
	generate := exec.Command("bash", "-c", `. scripts/lib/demo.sh && generate_demo_stubs "$0"`, d.stubsDirectory)
	generate.Dir = harness.GetRepositoryRoot()
	mustRun(t, generate)
	return d
}

func (d demo) startSidecar(t *testing.T, name, extraTopology string) *service {
	file, err := os.ReadFile(filepath.Join(d.directory, name+".yaml"))
	requireNoError(t, err)
	topology := regexp.MustCompile(`listen:\n(  .*\n)*`).ReplaceAllString(string(file), "")
	return startService(t, name, strings.ReplaceAll(topology, "${DEMO_RUN:-}", d.runSuffix)+extraTopology)
}

func (d demo) startProgram(t *testing.T, s *service, args ...string) {
	program := exec.CommandContext(t.Context(), "/usr/bin/python3", args...)
	program.Dir = d.directory
	program.Env = append(os.Environ(), "PYTHONPATH="+d.stubsDirectory, "PYTHONDONTWRITEBYTECODE=1",
		"DATABASE_URL="+s.database.URL, "SIDEPOST_ADDRESS="+s.sidecar.GRPCAddress)
	startProgram(t, program)
}

func placeOrder(t *testing.T, orders *service, card string) {
	_, err := orders.conn.Exec(t.Context(), `SELECT sidepost.publish('OrderPlaced',
		jsonb_build_object('order', 1, 'cents', 5, 'card', $1::text), traceparent => $2::text)`,
		card, callerTraceparent)
	requireNoError(t, err)
}

// formatSpanTree lists the descendants of span parent by service and operation, indented by depth.
func formatSpanTree(spans []span, parent string, depth int) (lines []string) {
	for _, s := range spans {
		if hex.EncodeToString(s.TraceId) != callerTraceID || hex.EncodeToString(s.ParentSpanId) != parent {
			continue
		}
		line := strings.Repeat(" ", depth) + s.service + " " + strings.Fields(s.Name)[0]
		if s.Status.GetCode() == traces.Status_STATUS_CODE_ERROR {
			line += " failed"
		}
		lines = append(append(lines, line), formatSpanTree(spans, hex.EncodeToString(s.SpanId), depth+1)...)
	}
	return lines
}

func TestOneTraceConnectsBothDemoServices(t *testing.T) {
	var received collector
	httpCollector := httptest.NewServer(&received)
	t.Cleanup(httpCollector.Close)
	// orders uses the standard variables; the topology of payments overrides them.
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", httpCollector.URL)
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
	d := newDemo(t)
	orders := d.startSidecar(t, "orders", "")
	payments := d.startSidecar(t, "payments", fmt.Sprintf("tracing: {otlp_endpoint: %q}", received.serveGRPC(t)))
	d.startProgram(t, orders, "orders.py", "serve")
	d.startProgram(t, payments, "payments.py")
	placeOrder(t, orders, "flaky")

	expected := []string{
		"orders publish",
		" payments store",
		"  payments process failed",
		"  payments process",
		"   payments publish",
		"    orders store",
		"     orders process",
	}
	spans := received.waitForSpans(t, len(expected))
	if actual := formatSpanTree(spans, callerSpanID, 0); !slices.Equal(actual, expected) ||
		len(spans) != len(expected) {
		t.Fatalf("of %d spans, the caller's trace has\n%s", len(spans), strings.Join(actual, "\n"))
	}
}

func TestTraceContextPassesThroughWithExportOff(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
	d := newDemo(t)
	orders := d.startSidecar(t, "orders", "")
	d.startProgram(t, d.startSidecar(t, "payments", ""), "payments.py")
	placeOrder(t, orders, "good")

	message := receiveDelivery(t, subscribe(t, orders, &pb.Open{Handler: "mark-paid"})).Message
	if message.Traceparent != callerTraceparent || message.CorrelationId != callerTraceID {
		t.Fatalf("after two hops the context is %q, and the correlation id %q",
			message.Traceparent, message.CorrelationId)
	}
}

func TestAnUnresponsiveCollectorDelaysNeitherEventsNorShutdown(t *testing.T) {
	unresponsiveCollector, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	defer unresponsiveCollector.Close()
	s := startLoopbackService(t, fmt.Sprintf("tracing: {otlp_endpoint: %q}", unresponsiveCollector.Addr()))
	_, err = s.conn.Exec(t.Context(), "SELECT sidepost.publish('Handled', 'x') FROM generate_series(1, 10000)")
	requireNoError(t, err)
	s.waitForRowCount(t, harness.InboxTable, 10000)
	requireNoError(t, s.sidecar.Stop())
}
