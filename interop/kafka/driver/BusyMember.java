import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Properties;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.metrics.KafkaMetric;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** One consumer of BusyGroups, on a thread of its own. It logs the facts that interop/cost/facts.ts describes. */
final class BusyMember implements ConsumerRebalanceListener {
    private static final Duration POLL_TIMEOUT = Duration.ofSeconds(1);

    private final JsonNode spec;
    private final String id;
    private final PrintWriter log;
    private final Random random = new Random();
    private final Thread thread = new Thread(this::run);
    private volatile KafkaConsumer<byte[], byte[]> consumer;
    private volatile boolean stopping;
    private volatile boolean killed;
    private KafkaMetric secondsSinceHeartbeat;
    private long lastHeartbeatMs;

    BusyMember(JsonNode spec, PrintWriter log) {
        this.spec = spec;
        this.id = spec.path("id").asText();
        this.log = log;
    }

    void start() {
        thread.start();
    }

    /** The member finishes its batch, and then closes. */
    void stop() {
        stopping = true;
        if (consumer != null) consumer.wakeup();
    }

    /** The member stops within its batch. The caller has cut its links, so Kafka hears nothing of the close. */
    void kill() {
        log.println(fact("killed"));
        killed = true;
        stop();
        LockSupport.unpark(thread);
    }

    private void run() {
        Properties properties = Settings.kafkaProperties(spec.path("config"));
        properties.put("client.id", id);
        try {
            consumer = new KafkaConsumer<>(properties, new ByteArrayDeserializer(), new ByteArrayDeserializer());
            log.println(fact("started"));
            consumer.subscribe(List.of(spec.path("topic").asText()), this);
            try {
                while (!stopping) {
                    process(consumer.poll(POLL_TIMEOUT));
                    logHeartbeat();
                }
            } catch (WakeupException stopped) {
                // Only stop() wakes the consumer.
            }
            consumer.close(CloseOptions.timeout(Duration.ofSeconds(killed ? 0 : 30)));
        } catch (RuntimeException error) {
            if (!killed) log.println(fact("failed").put("message", error.toString()));
        }
        log.println(fact("exited"));
        System.out.println("done " + id);
    }

    /** One sleep for the whole batch saves CPU. Each record counts as finished when its own time has passed. */
    private void process(ConsumerRecords<byte[], byte[]> records) {
        if (records.isEmpty() || killed) return;
        long startNs = System.nanoTime();
        ObjectNode batch = fact("batch");
        long startMs = batch.path("atMs").asLong();
        ArrayNode rows = batch.putArray("records");
        double workMs = 0;
        for (var record : records) {
            workMs += Application.drawMs(spec.path("record"), random);
            rows.addArray().add(record.partition()).add(record.offset()).add(record.timestamp() - startMs).add(Math.round(workMs));
        }
        long endNs = startNs + (long) (workMs * 1e6);
        while (!killed && System.nanoTime() < endNs) LockSupport.parkNanos(endNs - System.nanoTime());
        log.println(batch.put("tookMs", Math.round((System.nanoTime() - startNs) / 1e6)));
    }

    /**
     * The client tells only how many whole seconds ago it sent its last heartbeat, but it answers for any "now". A
     * search for the first "now" that gives one second finds the time to the millisecond.
     */
    private void logHeartbeat() {
        if (secondsSinceHeartbeat == null) {
            secondsSinceHeartbeat = (KafkaMetric) consumer.metrics().values().stream()
                .filter(metric -> metric.metricName().name().equals("last-heartbeat-seconds-ago"))
                .findFirst().orElseThrow();
        }
        long low = lastHeartbeatMs + 1000;
        long high = System.currentTimeMillis() + 1000;
        if (isSecondAfterHeartbeat(low) || !isSecondAfterHeartbeat(high)) return;
        while (high - low > 1) {
            long middle = (low + high) / 2;
            if (isSecondAfterHeartbeat(middle)) high = middle;
            else low = middle;
        }
        lastHeartbeatMs = high - 1000;
        log.println(fact("heartbeat").put("atMs", lastHeartbeatMs));
    }

    private boolean isSecondAfterHeartbeat(long nowMs) {
        return secondsSinceHeartbeat.measurable().measure(secondsSinceHeartbeat.config(), nowMs) >= 1;
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        callback("revoked", partitions);
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
        callback("lost", partitions);
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        callback("assigned", partitions);
    }

    private void callback(String type, Collection<TopicPartition> partitions) {
        if (killed) return;
        ObjectNode fact = fact(type);
        ArrayNode indexes = fact.putArray("partitions");
        for (TopicPartition partition : partitions) indexes.add(partition.partition());
        log.println(fact);
    }

    private ObjectNode fact(String type) {
        return Settings.JSON.createObjectNode().put("atMs", System.currentTimeMillis()).put("member", id).put("type", type);
    }
}
