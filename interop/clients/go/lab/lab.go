// Package lab reads what rebalance-lab tells a program, and writes its acks.
package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

var (
	Brokers = strings.Split(os.Getenv("KAFKA_BOOTSTRAP_SERVERS"), ",")
	Topics  = strings.Split(os.Getenv("KAFKA_TOPICS"), ",")
	Group   = os.Getenv("KAFKA_GROUP_ID")
)

// Check ends the program on an error.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Millis reads a setting, which the scenario must give.
func Millis(name string) time.Duration {
	var config map[string]string
	Check(json.Unmarshal([]byte(os.Getenv("KAFKA_CONSUMER_CONFIG")), &config))
	duration, err := time.ParseDuration(config[name] + "ms")
	Check(err)
	return duration
}

// Ack notes a finished record, in one write.
func Ack(topic string, partition int32, offset int64) {
	file, err := os.OpenFile(os.Getenv("REBALANCE_LAB_ACKS"), os.O_APPEND|os.O_WRONLY, 0)
	Check(err)
	_, err = fmt.Fprintf(file, "{\"topic\":%q,\"partition\":%d,\"offset\":%d}\n", topic, partition, offset)
	Check(err)
	Check(file.Close())
}

// Run produces its arguments to the first topic or, given none, consumes until SIGTERM.
func Run(produce func(topic string, values []string), consume func(ctx context.Context)) {
	if values := os.Args[1:]; len(values) > 0 {
		produce(Topics[0], values)
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	consume(ctx)
}
