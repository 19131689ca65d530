package clients

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sidepost/tests/support/harness"
	pb "sidepost/tests/support/stubs/sidepostv1"
)

var (
	alertRulesPath    = filepath.Join(harness.GetRepositoryRoot(), "deploy", "prometheus", "alerts.yaml")
	dashboardPath     = filepath.Join(harness.GetRepositoryRoot(), "deploy", "grafana", "sidepost.json")
	monitoringDocPath = filepath.Join(harness.GetRepositoryRoot(), "docs", "monitoring.md")
)

// findMatches returns the first group of each match of pattern.
func findMatches(text, pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	requireNoError(t, err)
	return string(text)
}

func fetchBody(address string) (string, error) {
	response, err := http.Get(address)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// startPrometheus scrapes target with the alert rules loaded, and returns its own address.
func startPrometheus(t *testing.T, target string) string {
	address, err := harness.AllocateAddress()
	requireNoError(t, err)
	directory := t.TempDir()
	config := filepath.Join(directory, "prometheus.yaml")
	requireNoError(t, os.WriteFile(config, fmt.Appendf(nil, `
global: {scrape_interval: 250ms}
rule_files: [%q]
scrape_configs: [{job_name: sidepost, static_configs: [{targets: [%q]}]}]`, alertRulesPath, target), 0o600))
	startProgram(t, exec.CommandContext(t.Context(), "prometheus", "--config.file", config,
		"--storage.tsdb.path", directory, "--web.listen-address", address))
	return address
}

// waitForSeries waits until a PromQL query has a result.
func waitForSeries(t *testing.T, prometheus, query string) {
	t.Helper()
	waitUntil(t, func(context.Context) error {
		body, err := fetchBody("http://" + prometheus + "/api/v1/query?query=" + url.QueryEscape(query))
		if err != nil {
			return err
		}
		var response struct{ Data struct{ Result []any } }
		if json.Unmarshal([]byte(body), &response) != nil || len(response.Data.Result) == 0 {
			return fmt.Errorf("%s: %s", query, body)
		}
		return nil
	})
}

func listDashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	requireNoError(t, json.Unmarshal([]byte(readText(t, dashboardPath)), &dashboard))
	variables := strings.NewReplacer("$service", "loop", "$__rate_interval", "5m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	return queries
}

func TestPrometheusScrapesEveryMetricThatAlertsDashboardAndDocsName(t *testing.T) {
	var spans collector
	s := startLoopbackService(t, fmt.Sprintf("tracing: {otlp_endpoint: %q}", spans.serveGRPC(t)))
	prometheus := startPrometheus(t, s.sidecar.HTTPAddress)
	waitForSeries(t, prometheus, "up == 1")

	// One event is skipped, one is acked, and one fails its only attempt.
	stream := subscribe(t, s, &pb.Open{Handler: "handle"})
	_, err := s.conn.Exec(t.Context(),
		"SELECT sidepost.publish(type, 'x') FROM unnest('{Skipped,Handled,Handled}'::text[]) type")
	requireNoError(t, err)
	requireNoError(t, stream.Send(harness.NewAckOutcome(receiveDelivery(t, stream))))
	requireNoError(t, stream.Send(harness.NewNackOutcome(receiveDelivery(t, stream), "no")))
	for _, query := range []string{
		`sum(sidepost_published_total) == 3`,
		`sum(sidepost_publish_latency_seconds_count) == 3`,
		`sum(sidepost_received_total) == 3`,
		`sum(sidepost_duplicate_total) == 0`,
		`sum(sidepost_skipped_total) == 1`,
		`sidepost_processed_total{service="loop", handler="handle", topic!=""} == 1`,
		`sidepost_failed_total{handler="handle", topic!=""} == 1`,
		`sidepost_dead_letters_total{direction="inbox", handler="handle", reason="RETRY_EXHAUSTED"} == 1`,
		`sidepost_dead_letters_pending{direction="inbox"} == 1`,
		`sidepost_handler_attached{handler="handle"} == 1`,
		`sidepost_consumer_lag{topic!=""} == 0`,
	} {
		waitForSeries(t, prometheus, query)
	}
	for _, query := range listDashboardQueries(t) {
		waitForSeries(t, prometheus, query)
	}
	for _, name := range findMatches(readText(t, alertRulesPath), `(sidepost_\w+)`) {
		waitForSeries(t, prometheus, name)
	}

	scrape, err := fetchBody("http://" + s.sidecar.HTTPAddress + "/metrics")
	requireNoError(t, err)
	lint := exec.Command("promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(scrape)
	mustRun(t, lint)
	documented := readText(t, monitoringDocPath)
	for _, name := range findMatches(scrape, `# TYPE (\w+)`) {
		if !strings.Contains(documented, "`"+name+"`") {
			t.Errorf("%s is not in %s", name, monitoringDocPath)
		}
	}
	for _, name := range findMatches(documented, "`(sidepost_\\w+)`") {
		if !strings.Contains(scrape, "# TYPE "+name+" ") {
			t.Errorf("%s is documented, but not served", name)
		}
	}
}

func TestEachAlertPassesItsUnitTestAndHasARunbookEntry(t *testing.T) {
	tests := filepath.Join(filepath.Dir(alertRulesPath), "alerts_test.yaml")
	mustRun(t, exec.Command("promtool", "test", "rules", tests))
	rules := readText(t, alertRulesPath)
	for _, alert := range findMatches(rules, `alert: (\w+)`) {
		if !strings.Contains(readText(t, tests), "alertname: "+alert) ||
			!strings.Contains(rules, "docs/monitoring.md#"+strings.ToLower(alert)+"\n") ||
			!strings.Contains(readText(t, monitoringDocPath), "### "+alert+"\n") {
			t.Errorf("%s lacks a test, a link or a runbook entry", alert)
		}
	}
}
