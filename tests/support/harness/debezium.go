package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// DebeziumOutboxDDL creates the table that the documentation of Debezium's outbox router describes.
const DebeziumOutboxDDL = `CREATE TABLE outbox (
	id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
	aggregatetype varchar(255) NOT NULL,
	aggregateid varchar(255),
	type varchar(255) NOT NULL,
	payload jsonb)`

// KafkaConnect is a Kafka Connect worker that has Debezium's Postgres connector.
type KafkaConnect struct {
	LogPath string

	process *exec.Cmd
	address string
}

// StartKafkaConnect returns once the worker's REST API responds. An empty javaOptions selects
// Kafka's defaults. The process is killed when this program exits.
func StartKafkaConnect(ctx context.Context, directory, brokers, javaOptions string) (*KafkaConnect, error) {
	address, err := AllocateAddress()
	if err != nil {
		return nil, err
	}
	c := &KafkaConnect{LogPath: filepath.Join(directory, "connect.log"), address: address}
	log, err := os.Create(c.LogPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	c.process = exec.Command(filepath.Join(GetRepositoryRoot(), "tests/support/debezium"), directory, brokers, address)
	c.process.Env = append(os.Environ(), "CONNECT_JAVA="+javaOptions)
	c.process.Stdout, c.process.Stderr = log, log
	c.process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := c.process.Start(); err != nil {
		return nil, err
	}
	err = WaitUntil(ctx, 3*time.Minute, 200*time.Millisecond, func(ctx context.Context) error {
		return c.CallAPI(ctx, "GET", "/health", nil)
	})
	if err != nil {
		c.Kill()
		return nil, fmt.Errorf("%w; see %s", err, c.LogPath)
	}
	return c, nil
}

// BuildOutboxConnectorConfig returns the minimal connector configuration for the table of
// DebeziumOutboxDDL. The replication slot and the topic prefix are named d.Name.
func BuildOutboxConnectorConfig(d *Database) map[string]string {
	parsedURL := d.parseURL()
	password, _ := parsedURL.User.Password()
	return map[string]string{
		"connector.class":        "io.debezium.connector.postgresql.PostgresConnector",
		"plugin.name":            "pgoutput",
		"database.hostname":      parsedURL.Hostname(),
		"database.port":          parsedURL.Port(),
		"database.user":          parsedURL.User.Username(),
		"database.password":      password,
		"database.dbname":        d.Name,
		"slot.name":              d.Name,
		"topic.prefix":           d.Name,
		"table.include.list":     "public.outbox",
		"transforms":             "outbox",
		"transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
		"transforms.outbox.table.fields.additional.placement": "type:header:eventType",
	}
}

// CallAPI sends a request to the worker's REST API, such as PUT /connectors/NAME/config.
func (c *KafkaConnect) CallAPI(ctx context.Context, method, path string, body map[string]string) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+c.address+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	return err
}

// PID returns the process id of the JVM.
func (c *KafkaConnect) PID() int { return c.process.Process.Pid }

// Kill sends SIGKILL and waits until the worker has exited.
func (c *KafkaConnect) Kill() {
	_ = c.process.Process.Kill() // fails only once the process has exited
	_ = c.process.Wait()         // returns the SIGKILL status
}
