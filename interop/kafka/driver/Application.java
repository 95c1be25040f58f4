import com.fasterxml.jackson.databind.JsonNode;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** The time that the application thread spends outside the consumer. It waits, and burns no CPU. */
final class Application {
    /** The standard normal distribution's 99th percentile. */
    private static final double Z_99 = 2.326348;

    private final Thread thread = Thread.currentThread();
    private final JsonNode app;
    private final Random random;
    private final OutputStream acks;
    /** Cumulative within a batch, so that late wake-ups do not add up. */
    private long busyUntilNs;
    private volatile long stalledUntilNs = System.nanoTime();

    Application(Settings settings) throws IOException {
        app = settings.app;
        random = new Random(settings.member.hashCode());
        acks = settings.acksFile == null ? OutputStream.nullOutputStream() : new FileOutputStream(settings.acksFile, true);
    }

    void stall(long forMs) {
        stalledUntilNs = System.nanoTime() + forMs * 1_000_000;
        LockSupport.unpark(thread);
    }

    /** Work starts again now, after time inside the consumer. */
    void resume() {
        busyUntilNs = System.nanoTime();
    }

    void spend(double ms) {
        resume();
        work(ms);
    }

    void process(ConsumerRecord<?, ?> record) {
        work(durationMs(record));
        var ack = Settings.JSON.createObjectNode()
            .put("topic", record.topic())
            .put("partition", record.partition())
            .put("offset", record.offset());
        try {
            // One unbuffered append: it survives SIGKILL, and members can share the file.
            acks.write((ack + "\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private void work(double ms) {
        busyUntilNs += (long) (ms * 1e6);
        while (true) {
            long nowNs = System.nanoTime();
            long stallNs = stalledUntilNs - nowNs;
            if (stallNs <= 0 && busyUntilNs <= nowNs) return;
            LockSupport.parkNanos(stallNs > 0 ? stallNs : busyUntilNs - nowNs);
            // A stall holds the work up, and does none of it.
            if (stallNs > 0) busyUntilNs += System.nanoTime() - nowNs;
        }
    }

    private double durationMs(ConsumerRecord<?, ?> record) {
        for (JsonNode slow : app.path("slowRecords")) {
            boolean matches = slow.path("topic").asText().equals(record.topic())
                && slow.path("partition").asInt() == record.partition()
                && slow.path("offset").asLong() == record.offset();
            if (matches) return slow.path("takesMs").asDouble();
        }
        return drawMs(app.path("record"), random);
    }

    /** Draws from the log-normal distribution that passes through both percentiles. */
    static double drawMs(JsonNode time, Random random) {
        double p50Ms = time.path("p50Ms").asDouble();
        double p99Ms = time.path("p99Ms").asDouble();
        return p50Ms == 0 ? 0 : p50Ms * Math.pow(p99Ms / p50Ms, random.nextGaussian() / Z_99);
    }
}
