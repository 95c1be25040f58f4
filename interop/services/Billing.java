import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;

/** Programs that know nothing of the lab, for billing.test.ts. The argument says which one to run. */
public class Billing {
  public static void main(String[] args) throws Exception {
    switch (args[0]) {
      case "streams" -> streams(args[1], List.of(args).subList(2, args.length));
      case "transactional" -> transactional();
      case "large-feed" -> largeFeed();
      default -> throw new IllegalArgumentException(args[0]);
    }
  }

  static Properties settings(Map<String, String> own) {
    var settings = new Properties();
    settings.put("bootstrap.servers", System.getenv("KAFKA_BOOTSTRAP_SERVERS"));
    settings.putAll(own);
    return settings;
  }

  /**
   * Changes each order's key, so that it passes through a repartition topic on its way to the invoices. Each of the
   * changes is key=value, or a key alone to remove that setting. The variable TOPIC_PREFIX comes before the topics' names.
   */
  static void streams(String stateFolder, List<String> changes) throws InterruptedException {
    var prefix = System.getenv().getOrDefault("TOPIC_PREFIX", "");
    var text = Serdes.String();
    var builder = new StreamsBuilder();
    builder.stream(prefix + "orders", Consumed.with(text, text))
        .selectKey((key, value) -> "customer-" + key.charAt(0))
        .repartition(Repartitioned.with(text, text))
        .to(prefix + "invoices", Produced.with(text, text));
    var own = Map.of(
        "application.id", "lab",
        "state.dir", stateFolder + "/" + System.getenv("MEMBER_NAME"),
        "commit.interval.ms", "500",
        "repartition.purge.interval.ms", "500",
        "session.timeout.ms", "6000",
        "heartbeat.interval.ms", "1000");
    var settings = settings(own);
    for (var change : changes) {
      var parts = change.split("=", 2);
      if (parts.length == 2) settings.put(parts[0], parts[1]);
      else settings.remove(change);
    }
    new KafkaStreams(builder.build(), settings).start();
    new CountDownLatch(1).await();
  }

  /** As a framework's listener does, it logs a failed transaction and stays in its group. */
  static void transactional() throws InterruptedException {
    var consumer = new KafkaConsumer<>(
        settings(Map.of("group.id", "lab", "enable.auto.commit", "false")),
        new StringDeserializer(),
        new StringDeserializer());
    consumer.subscribe(List.of("orders"));
    while (true) {
      var orders = consumer.poll(Duration.ofSeconds(1));
      if (orders.isEmpty()) continue;
      var own = settings(Map.of("transactional.id", "billing-0"));
      try (var producer = new KafkaProducer<>(own, new StringSerializer(), new StringSerializer())) {
        producer.initTransactions();
        producer.beginTransaction();
        orders.forEach(order -> producer.send(new ProducerRecord<>("invoices", order.value())));
        producer.sendOffsetsToTransaction(orders.nextOffsets(), consumer.groupMetadata());
        producer.commitTransaction();
      } catch (KafkaException error) {
        System.err.println("The transaction failed: " + error);
        Thread.sleep(500);
      }
    }
  }

  /** 8,000 orders of 10 kB. */
  static void largeFeed() {
    try (var producer = new KafkaProducer<>(settings(Map.of()), new StringSerializer(), new StringSerializer())) {
      var value = "{" + "x".repeat(9_999);
      for (int number = 0; number < 8_000; number++) producer.send(new ProducerRecord<>("orders", "order-" + number, value));
    }
  }
}
