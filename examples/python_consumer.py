"""A librdkafka consumer that takes its setup from the environment. It needs `pip install confluent-kafka`.

KAFKA_BOOTSTRAP_SERVERS  host:port, with commas between several
KAFKA_GROUP_ID
KAFKA_TOPICS             with commas between several
KAFKA_CONSUMER_CONFIG    optional: a JSON object of strings, by the Java client's names
MEMBER_NAME              optional: the client id, unless the config has one
REBALANCE_LAB_ACKS       optional: a file that gets a JSON line for each finished record
WORK_MS                  optional: how long each record takes
"""

import json
import os
import signal
import sys
import threading
import time

from confluent_kafka import Consumer, KafkaException

SAME_NAMES = """
    client.id group.id group.instance.id group.protocol group.remote.assignor partition.assignment.strategy
    session.timeout.ms heartbeat.interval.ms max.poll.interval.ms enable.auto.commit auto.commit.interval.ms
    auto.offset.reset retry.backoff.ms retry.backoff.max.ms reconnect.backoff.ms reconnect.backoff.max.ms
    max.partition.fetch.bytes
""".split()
NAMES = {name: name for name in SAME_NAMES} | {
    "fetch.max.wait.ms": "fetch.wait.max.ms",
    "request.timeout.ms": "socket.timeout.ms",
    "metadata.max.age.ms": "topic.metadata.refresh.interval.ms",
}
# Java's values that librdkafka spells differently.
VALUES = {
    "partition.assignment.strategy": {
        "org.apache.kafka.clients.consumer.RangeAssignor": "range",
        "org.apache.kafka.clients.consumer.RoundRobinAssignor": "roundrobin",
        "org.apache.kafka.clients.consumer.CooperativeStickyAssignor": "cooperative-sticky",
    },
    "auto.offset.reset": {"none": "error"},
}


def read_config():
    config = {"client.id": os.environ.get("MEMBER_NAME", "rdkafka")}
    for name, value in json.loads(os.environ.get("KAFKA_CONSUMER_CONFIG", "{}")).items():
        if name not in NAMES:
            print(f"Ignored {name}: this consumer does not pass it to librdkafka.", file=sys.stderr)
            continue
        for java, own in VALUES.get(name, {}).items():
            value = value.replace(java, own)
        config[NAMES[name]] = value
    config["bootstrap.servers"] = os.environ["KAFKA_BOOTSTRAP_SERVERS"]
    config["group.id"] = os.environ["KAFKA_GROUP_ID"]
    return config


def handle(message):
    """Your own work goes here. librdkafka may auto-commit this record before it returns."""
    time.sleep(float(os.environ.get("WORK_MS", 0)) / 1000)
    if path := os.environ.get("REBALANCE_LAB_ACKS"):
        ack = {"topic": message.topic(), "partition": message.partition(), "offset": message.offset()}
        with open(path, "a") as acks:
            acks.write(json.dumps(ack) + "\n")


def commit(consumer, message):
    try:
        consumer.commit(message, asynchronous=False)
    except KafkaException as error:
        # The partition's next owner gets this record again.
        print(f"Commit failed: {error}", file=sys.stderr)


def main():
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())

    config = read_config()
    consumer = Consumer(config)
    consumer.subscribe(os.environ["KAFKA_TOPICS"].split(","))
    try:
        while not stopping.is_set():
            message = consumer.poll(0.2)
            if message is None:
                continue
            if error := message.error():
                if error.fatal():
                    raise KafkaException(error)
                print(error, file=sys.stderr)
                continue
            handle(message)
            if config.get("enable.auto.commit") == "false":
                commit(consumer, message)
    finally:
        # Commits, if auto-commit is on, and leaves the group.
        consumer.close()


if __name__ == "__main__":
    main()
