// A producer and a group consumer on sarama.
package main

import (
	"context"
	"log"
	"os"

	"github.com/IBM/sarama"
	"rebalance-lab/interop/clients/lab"
)

func produce(topic string, values []string) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	producer, err := sarama.NewSyncProducer(lab.Brokers, config)
	lab.Check(err)
	for _, value := range values {
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Value: sarama.StringEncoder(value)})
		lab.Check(err)
	}
	lab.Check(producer.Close())
}

type handler struct{}

func (handler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (handler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (handler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		lab.Ack(message.Topic, message.Partition, message.Offset)
		session.MarkMessage(message, "")
	}
	return nil
}

func consume(ctx context.Context) {
	sarama.Logger = log.New(os.Stderr, "", log.Lmicroseconds)
	config := sarama.NewConfig()
	config.Consumer.Group.Session.Timeout = lab.Millis("session.timeout.ms")
	config.Consumer.Group.Heartbeat.Interval = lab.Millis("heartbeat.interval.ms")
	config.Consumer.MaxWaitTime = lab.Millis("fetch.max.wait.ms")
	group, err := sarama.NewConsumerGroup(lab.Brokers, lab.Group, config)
	lab.Check(err)
	defer group.Close()
	// Each call lasts for one generation.
	for ctx.Err() == nil {
		if err := group.Consume(ctx, lab.Topics, handler{}); err != nil {
			log.Print(err)
		}
	}
}

func main() { lab.Run(produce, consume) }
