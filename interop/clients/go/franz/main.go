// A producer and a group consumer on franz-go.
package main

import (
	"context"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"
	"rebalance-lab/interop/clients/lab"
)

func produce(topic string, values []string) {
	// The test reads with KafkaJS, which lacks the default, Snappy.
	gzip := kgo.ProducerBatchCompression(kgo.GzipCompression())
	client, err := kgo.NewClient(kgo.SeedBrokers(lab.Brokers...), kgo.DefaultProduceTopic(topic), gzip)
	lab.Check(err)
	defer client.Close()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, kgo.StringRecord(value))
	}
	lab.Check(client.ProduceSync(context.Background(), records...).FirstErr())
}

func consume(ctx context.Context) {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(lab.Brokers...),
		kgo.ConsumerGroup(lab.Group),
		kgo.ConsumeTopics(lab.Topics...),
		kgo.SessionTimeout(lab.Millis("session.timeout.ms")),
		kgo.HeartbeatInterval(lab.Millis("heartbeat.interval.ms")),
		kgo.FetchMaxWait(lab.Millis("fetch.max.wait.ms")),
		kgo.DisableAutoCommit(),
	)
	lab.Check(err)
	defer client.Close()
	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
		fetches.EachRecord(func(record *kgo.Record) { lab.Ack(record.Topic, record.Partition, record.Offset) })
		if err := client.CommitUncommittedOffsets(ctx); err != nil {
			log.Print(err)
		}
	}
}

func main() { lab.Run(produce, consume) }
