package chaos

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sidepost/tests/support/harness"
)

func (r *Run) startServer(ctx context.Context, kind string, args ...string) (*harness.Server, error) {
	server, err := harness.StartServer(ctx, kind, filepath.Join(r.Directory, kind), args...)
	if err == nil {
		r.AddCleanup(func(ctx context.Context) error { return server.RunAction(ctx, "destroy") })
	}
	return server, err
}

func startPostgres(ctx context.Context, r *Run) (err error) {
	var serverURL string
	if r.SharedServers != nil {
		serverURL = r.SharedServers.DatabaseURL
	} else {
		if err := os.Chmod(r.Directory, 0o711); err != nil { // Postgres may run as another user
			return err
		}
		// Frequent checkpoints keep crash recovery short.
		r.postgres, err = r.startServer(ctx, "postgres", "max_connections=200", "max_wal_size=256MB")
		if err != nil {
			return err
		}
		serverURL = r.postgres.Endpoint
	}
	if r.Database, err = harness.CreateDatabase(ctx, serverURL, "chaos"); err != nil {
		return err
	}
	if r.SharedServers != nil {
		r.AddCleanup(r.Database.Drop)
	}
	r.sidecarPostgresAddress = r.Database.Address()
	if r.UsePgBouncer {
		pooler, err := r.startServer(ctx, "pgbouncer", "--of", r.postgres.Directory)
		if err != nil {
			return err
		}
		poolerURL, err := url.Parse(pooler.Endpoint)
		if err != nil {
			return err
		}
		r.sidecarPostgresAddress = poolerURL.Host
	}
	return harness.Exec(ctx, r.Database.URL, ApplicationSchemaSQL)
}

func startKafka(ctx context.Context, r *Run) (err error) {
	if r.SharedServers != nil {
		r.brokers, r.sidecarBrokers = r.SharedServers.KafkaBrokers, r.SharedServers.KafkaBrokers
		return nil
	}
	if r.BrokerCount > 1 {
		if r.kafka, err = r.startServer(ctx, "kafka", "--brokers", strconv.Itoa(r.BrokerCount)); err == nil {
			r.brokers, r.sidecarBrokers = r.kafka.Endpoint, r.kafka.Endpoint
		}
		return err
	}
	// Clients connect to a broker's advertised address, so one listener must advertise the proxy.
	if r.sidecarBrokers, err = harness.AllocateAddress(); err != nil {
		return err
	}
	r.kafka, err = r.startServer(ctx, "kafka", "--listener", "PROXIED:PLAINTEXT",
		"advertised.listeners=BROKERS://127.0.0.1:0,PROXIED://"+r.sidecarBrokers)
	if err != nil {
		return err
	}
	r.brokers = r.kafka.Endpoint
	r.kafkaProxy, err = harness.NewProxyAt(r.sidecarBrokers, r.kafka.Variables["KAFKA_PROXIED"])
	if err == nil {
		r.cleanups = append(r.cleanups, r.kafkaProxy.Close)
	}
	return err
}

func (r *Run) newKafkaClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(r.brokers, ",")...))...)
}

func createTopics(ctx context.Context, r *Run) error {
	client, err := r.newKafkaClient()
	if err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, client.Close)
	r.KafkaAdmin = kadm.NewClient(client)
	r.topics = [2]string{r.Database.Name + "_default", r.Database.Name + "_small"}
	smallTopicConfig := map[string]*string{"max.message.bytes": new(strconv.Itoa(SmallTopicMaxBytes))}
	_, defaultTopicErr := r.KafkaAdmin.CreateTopic(ctx, partitionCount, -1, nil, r.topics[0])
	_, smallTopicErr := r.KafkaAdmin.CreateTopic(ctx, partitionCount, -1, smallTopicConfig, r.topics[1])
	return errors.Join(defaultTopicErr, smallTopicErr)
}
