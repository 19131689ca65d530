package chaos

import (
	"crypto/sha3"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// ApplicationSchemaSQL creates the application's tables. `committed` is written in the transaction
// that publishes and `effects` in the one that calls sidepost.ack, so both are correct even when
// the response to a COMMIT is lost.
const ApplicationSchemaSQL = `
CREATE TABLE accounts (key text PRIMARY KEY, version int NOT NULL) WITH (fillfactor = 20);
CREATE TABLE committed (id uuid NOT NULL, type text NOT NULL, key text, version int NOT NULL);
CREATE TABLE effects (handler text NOT NULL, id uuid NOT NULL, key text NOT NULL, rank int NOT NULL);
CREATE INDEX ON effects (handler, key, rank);`

// The event types.
const (
	depositedType = "Deposited"
	withdrawnType = "Withdrawn"
	poisonType    = "Poison" // rejected by every handler
	// OversizedType has a payload that exceeds SmallTopicMaxBytes.
	OversizedType = "Oversized"
)

const (
	ackTimeout     = 2 * time.Second
	partitionCount = 6
	// SmallTopicMaxBytes is max.message.bytes of the second topic. It is low, so that Kafka refuses
	// full batches and oversized events.
	SmallTopicMaxBytes = 32_000
)

// Handler is a handler of the topology, and the way that the application implements it.
type Handler struct {
	name          string
	types         []string // empty: all types
	isExactlyOnce bool     // calls sidepost.ack; otherwise it sends a plain ack
	isCallback    bool
}

// The handlers that Options.Handlers can contain.
var (
	ExactlyOnceStreamHandler   = Handler{name: "exactly-once-stream", isExactlyOnce: true}
	ExactlyOnceCallbackHandler = Handler{
		name: "exactly-once-callback", isExactlyOnce: true, isCallback: true, types: []string{withdrawnType, poisonType},
	}
	PlainAckHandler = Handler{name: "plain-ack"}
)

// BuildPayload is a pure function of its arguments, so that a receiver can verify any copy.
func BuildPayload(id, eventType string) string {
	padding := strings.Repeat(id, 5)
	if eventType == OversizedType {
		incompressible := sha3.SumSHAKE128([]byte(id), 2*SmallTopicMaxBytes)
		padding = base64.StdEncoding.EncodeToString(incompressible)
	}
	return fmt.Sprintf(`{"id": %q, "padding": %q}`, id, padding)
}

// Settings is a mapping of the topology file.
type Settings map[string]any

// Topology holds the sections of the topology file, except `service` and `listen`.
type Topology struct {
	Postgres, Kafka, Publish, Outbox, Handlers Settings
}

// BuildTopology returns the text of a topology file without `listen`. Leases and Kafka's timeouts
// keep their defaults. Retry delays and max_attempts are low, so that an outage which consumed
// attempts would produce dead letters.
func (r *Run) BuildTopology(databaseURL, callbackAddress string) (string, error) {
	topology := Topology{
		Postgres: Settings{"url": databaseURL},
		Kafka:    Settings{"brokers": r.sidecarBrokers},
		Publish: Settings{
			depositedType: r.topics[0], withdrawnType: r.topics[0], poisonType: r.topics[0], OversizedType: r.topics[1],
		},
		Outbox:   Settings{"retry": Settings{"max_attempts": 2, "fast_delay": "100ms"}},
		Handlers: Settings{},
	}
	for _, handler := range r.Handlers {
		settings := Settings{
			"topics":      r.topics,
			"ack_timeout": ackTimeout.String(),
			"retry": Settings{
				"max_attempts": 8, "fast_retries": 3, "fast_delay": "100ms", "backoff": "200ms", "max_delay": "1s",
			},
		}
		if handler.types != nil {
			settings["types"] = handler.types
		}
		if handler.isCallback {
			settings["callback"] = callbackAddress
		}
		topology.Handlers[handler.name] = settings
	}
	if r.Scenario.EditTopology != nil {
		r.Scenario.EditTopology(r, &topology)
	}
	text := "service: " + r.Database.Name + "\n"
	for _, section := range []struct {
		name     string
		settings Settings
	}{
		{"postgres", topology.Postgres}, {"kafka", topology.Kafka}, {"publish", topology.Publish},
		{"outbox", topology.Outbox}, {"handlers", topology.Handlers},
	} {
		encoded, err := json.Marshal(section.settings) // JSON is valid YAML
		if err != nil {
			return "", err
		}
		text += fmt.Sprintf("%s: %s\n", section.name, encoded)
	}
	return text, nil
}
