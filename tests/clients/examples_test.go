package clients

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sidepost/tests/support/harness"
)

type example struct {
	language, name string
	command        []string
	table          string // that its handler writes
	publishedType  string // when it handles a message

	*service
	port string // of its callback, if it has one
}

// startExample runs the example with its own topology, but unique topic names and ports.
func startExample(t *testing.T, e *example, prefix string) {
	callback, err := harness.AllocateAddress()
	requireNoError(t, err)
	_, e.port, _ = net.SplitHostPort(callback)
	file, err := os.ReadFile(filepath.Join(harness.GetRepositoryRoot(), "examples", e.language, e.name+".yaml"))
	requireNoError(t, err)
	topology := strings.NewReplacer(
		"shop.", prefix+".",
		"kafka:\n", fmt.Sprintf("kafka:\n  group: %s.%s\n", prefix, e.name),
		"${PORT:-50051}", e.port,
	).Replace(regexp.MustCompile(`listen:.*`).ReplaceAllString(string(file), ""))
	e.service = startService(t, e.name, topology)

	startProgram(t, e.buildCommand(t))
	e.waitForQuery(t, "SELECT to_regclass($1) IS NOT NULL", e.table)
}

func (e *example) buildCommand(t *testing.T, args ...string) *exec.Cmd {
	database, err := url.Parse(e.database.URL)
	requireNoError(t, err)
	password, _ := database.User.Password()
	credentials := url.Values{"user": {database.User.Username()}, "password": {password}}
	program := exec.CommandContext(t.Context(), e.command[0], append(e.command[1:], args...)...)
	program.Dir = filepath.Join(harness.GetRepositoryRoot(), "examples", e.language)
	program.Env = append(os.Environ(), "DATABASE_URL="+e.database.URL, "PORT="+e.port,
		"SIDEPOST_ADDRESS="+e.sidecar.GRPCAddress,
		fmt.Sprintf("JDBC_URL=jdbc:postgresql://%s%s?%s", database.Host, database.Path, credentials.Encode()))
	return program
}

type publishedEvent struct{ id, correlation, causation, language string }

// getPublishedEvent fails unless order has exactly one event of eventType.
func (e *example) getPublishedEvent(t *testing.T, eventType string, order int) (p publishedEvent) {
	t.Helper()
	requireNoError(t, e.conn.QueryRow(t.Context(), `
		WITH event AS (
		  SELECT * FROM sidepost.outbox
		  WHERE type = $1 AND key = $2::int::text AND payload::jsonb = jsonb_build_object('order', $2))
		SELECT id::text, correlation_id, coalesce(causation_id, ''), coalesce(headers ->> 'language', '')
		FROM event WHERE (SELECT count(*) FROM event) = 1`, eventType, order,
	).Scan(&p.id, &p.correlation, &p.causation, &p.language))
	return p
}

func TestAnOrderPassesThroughFourLanguagesBeforeAndAfterTheirSidecarsAreKilled(t *testing.T) {
	orders := &example{language: "python", name: "orders", table: "orders", publishedType: "OrderClosed",
		command: []string{"python", "orders.py"}}
	chain := []*example{
		{language: "go", name: "payments", table: "payments", publishedType: "PaymentCaptured",
			command: []string{"./payments"}},
		{language: "typescript", name: "shipping", table: "shipments", publishedType: "OrderShipped",
			command: []string{"node", "dist/shipping.js"}},
		{language: "java", name: "invoices", table: "invoices", publishedType: "InvoiceIssued",
			command: []string{"java", "-cp", "target/classes:target/dependency/*", "example.Invoices"}},
		orders,
	}
	prefix := harness.GenerateUniqueName("shop")
	for _, e := range chain {
		startExample(t, e, prefix)
	}

	runOrder := func(order int) {
		if output, err := orders.buildCommand(t, fmt.Sprint(order)).CombinedOutput(); err != nil {
			t.Fatalf("placing order %d: %v\n%s", order, err, output)
		}
		orders.waitForQuery(t, "SELECT status = 'closed' FROM orders WHERE id = $1", order)
		first := orders.getPublishedEvent(t, "OrderPlaced", order)
		cause := first
		for _, e := range chain {
			actual := e.getPublishedEvent(t, e.publishedType, order)
			if expected := (publishedEvent{actual.id, first.id, cause.id, e.language}); actual != expected {
				t.Errorf("%s is %+v, expected %+v", e.publishedType, actual, expected)
			}
			e.waitForQuery(t, "SELECT count(*) = $1 FROM "+e.table, order)
			cause = actual
		}
	}
	runOrder(1)
	for _, e := range chain {
		e.sidecar.Kill()
		requireNoError(t, e.sidecar.Start())
	}
	runOrder(2)
}
