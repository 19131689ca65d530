package clients

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/cloudevents/sdk-go/protocol/kafka_sarama/v2"
	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"

	"sidepost/tests/support/harness"
	pb "sidepost/tests/support/stubs/sidepostv1"
)

const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

var occurredAt = time.Date(2027, 1, 31, 14, 30, 0, 250_000, time.UTC)

// createTopic creates topic, and returns a client of Sarama, which the CloudEvents SDK binds to.
func createTopic(t *testing.T, topic string, partitions int32) sarama.Client {
	environment, err := harness.ReadEnvironment()
	requireNoError(t, err)
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	client, err := sarama.NewClient(strings.Split(environment.KafkaBrokers, ","), config)
	requireNoError(t, err)
	admin, err := sarama.NewClusterAdminFromClient(client)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, admin.Close()) })
	requireNoError(t, admin.CreateTopic(topic,
		&sarama.TopicDetail{NumPartitions: partitions, ReplicationFactor: 1}, false))
	waitUntil(t, func(context.Context) error {
		_, err := client.GetOffset(topic, partitions-1, sarama.OffsetNewest)
		return err
	})
	return client
}

func startCloudEventsService(t *testing.T) (s *service, topic string, kafka sarama.Client) {
	topic = harness.GenerateUniqueName("cloudevents")
	kafka = createTopic(t, topic, 1)
	return startService(t, "cloudevents", fmt.Sprintf(`
service: orders
postgres: {url: "${DATABASE_URL}"}
kafka: {group: %[1]s}
topics: {%[1]s: {format: cloudevents}}
publish: {OrderPlaced: %[1]s}
handlers: {h: {topics: [%[1]s], types: [OrderPlaced]}}`, topic)), topic, kafka
}

// ackMessages acks each delivery and calls onMessage, until that returns false.
func (s *service) ackMessages(t *testing.T, onMessage func(*pb.Message) bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	stream, err := harness.Subscribe(ctx, s.sidecar.GRPCAddress, &pb.Open{Handler: "h", MaxInFlight: 100})
	requireNoError(t, err)
	defer stream.Close()
	for {
		deliveries, err := stream.Receive()
		requireNoError(t, err)
		for _, delivery := range deliveries {
			requireNoError(t, stream.Send(harness.NewAckOutcome(delivery)))
			if !onMessage(delivery.Message) {
				return
			}
		}
	}
}

func TestTheCloudEventsSDKReadsWhatSidepostWrites(t *testing.T) {
	s, topic, kafka := startCloudEventsService(t)
	var id string
	requireNoError(t, s.conn.QueryRow(t.Context(), `
		SELECT sidepost.publish('OrderPlaced', '{"order": 7}', key => 'order-7', occurred_at => $1,
		  correlation_id => 'flow', causation_id => 'cause', traceparent => $2,
		  headers => '{"ce_subject": "7"}')::text`, occurredAt, traceparent).Scan(&id))

	consumer, err := sarama.NewConsumerFromClient(kafka)
	requireNoError(t, err)
	partition, err := consumer.ConsumePartition(topic, 0, sarama.OffsetOldest)
	requireNoError(t, err)
	defer partition.Close()
	var record *sarama.ConsumerMessage
	select {
	case record = <-partition.Messages():
	case <-time.After(time.Minute):
		t.Fatal("no record was consumed within 1 minute")
	}
	e, err := binding.ToEvent(t.Context(), kafka_sarama.NewMessageFromConsumerMessage(record))
	requireNoError(t, err)
	requireNoError(t, e.Validate())
	var data struct{ Order int }
	requireNoError(t, e.DataAs(&data))

	actual := []any{e.ID(), e.Source(), e.Type(), e.Subject(), e.Time(), e.DataContentType(), data.Order}
	expected := []any{id, "orders", "OrderPlaced", "7", occurredAt, "application/json", 7}
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("the SDK read %v, expected %v", actual, expected)
	}
	for name, expected := range map[string]string{
		"partitionkey": "order-7", "correlationid": "flow", "causationid": "cause", "traceparent": traceparent,
	} {
		if actual := e.Extensions()[name]; actual != expected {
			t.Errorf("extension %s is %v, expected %s", name, actual, expected)
		}
	}
}

func TestSidepostReadsWhatTheCloudEventsSDKWritesInBothModes(t *testing.T) {
	s, topic, kafka := startCloudEventsService(t)
	producer, err := sarama.NewSyncProducerFromClient(kafka)
	requireNoError(t, err)
	defer producer.Close()
	send := func(mode context.Context, source, id, mediaType string, data any) []byte {
		e := event.New()
		e.SetID(id)
		e.SetSource(source)
		e.SetType("OrderPlaced")
		e.SetTime(occurredAt)
		e.SetExtension("partitionkey", "order-7")
		e.SetExtension("correlationid", "flow")
		e.SetExtension("traceparent", traceparent)
		requireNoError(t, e.SetData(mediaType, data))
		record := &sarama.ProducerMessage{Topic: topic}
		requireNoError(t, kafka_sarama.WriteProducerMessage(mode, binding.ToMessage(&e), record))
		_, _, err := producer.SendMessage(record)
		requireNoError(t, err)
		return e.Data()
	}

	binary, structured := binding.WithForceBinary(t.Context()), binding.WithForceStructured(t.Context())
	var ids []string
	var payloads [][]byte
	for mediaType, data := range map[string]any{
		"application/json":         map[string]any{"order": 7, "note": "é\n"},
		"text/plain":               "line\n\"two\"",
		"application/octet-stream": []byte{0, 0xff},
	} {
		ids = append(ids, mediaType, mediaType)
		payloads = append(payloads, send(binary, "/a", mediaType, mediaType, data))
		send(structured, "/a", mediaType, mediaType, data) // a duplicate, in the other mode
		payloads = append(payloads, send(structured, "/b", mediaType, mediaType, data))
	}

	next := 0
	s.ackMessages(t, func(m *pb.Message) bool {
		if m.Id != ids[next] || !bytes.Equal(m.Payload, payloads[next]) || m.Type != "OrderPlaced" ||
			string(m.Key) != "order-7" || m.CorrelationId != "flow" || m.Traceparent != traceparent ||
			!m.OccurredAt.AsTime().Equal(occurredAt) {
			t.Errorf("message %d is %v, expected id %s and payload %q", next, m, ids[next], payloads[next])
		}
		next++
		return next < len(ids)
	})
}
