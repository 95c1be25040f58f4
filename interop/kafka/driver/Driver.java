import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * One group member: the real KafkaConsumer in an ordinary poll loop. Events go to standard output as JSON lines, the
 * client's log to standard error. Settings lists what it reads from the environment.
 */
public final class Driver implements ConsumerRebalanceListener {
    /** Also how late an idle member may notice a stall or SIGTERM. */
    private static final Duration POLL_TIMEOUT = Duration.ofMillis(100);

    private final Settings settings;
    private final Application application;
    /** Completes with the address that `start` gave, or with null. */
    private final CompletableFuture<String> started = new CompletableFuture<>();
    private volatile boolean closing;
    private KafkaConsumer<byte[], byte[]> consumer;
    private boolean commitOwed;
    private RuntimeException asyncCommitFailure;

    private Driver(Settings settings) throws IOException {
        this.settings = settings;
        this.application = new Application(settings);
    }

    public static void main(String[] args) throws IOException {
        Driver driver = new Driver(new Settings());
        CompletableFuture<Integer> exitCode = new CompletableFuture<>();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            driver.closing = true;
            driver.started.complete(null);
            // Otherwise a clean close after SIGTERM would exit with 143.
            Runtime.getRuntime().halt(exitCode.join());
        }));
        Thread commands = new Thread(driver::obeyCommands, "commands");
        commands.setDaemon(true);
        commands.start();
        try {
            exitCode.complete(driver.run());
        } finally {
            exitCode.complete(1);
        }
        System.exit(exitCode.join());
    }

    private void obeyCommands() {
        new BufferedReader(new InputStreamReader(System.in)).lines().forEach(line -> {
            if (line.equals("start")) started.complete(null);
            else if (line.startsWith("start ")) started.complete(line.substring(6));
            else if (line.matches("stall \\d{1,9}")) application.stall(Long.parseLong(line.substring(6)));
            else System.err.println("Unknown command: " + line);
        });
    }

    private int run() {
        Properties properties = settings.consumerProperties();
        boolean rehearses = settings.rehearsalTopic != null;
        if (rehearses) {
            rehearse();
            String bootstrap = standBy();
            if (bootstrap != null) properties.put("bootstrap.servers", bootstrap);
        }
        try (var opened = open(properties)) {
            consumer = opened;
            if (!rehearses) standBy();
            if (settings.app.path("rebalanceListener").asBoolean(true)) consumer.subscribe(settings.topics, this);
            else consumer.subscribe(settings.topics);
            while (!closing) pollOnce();
        } catch (RuntimeException error) {
            error.printStackTrace();
            report("fatal", error);
            return 1;
        }
        System.out.println(event("closed"));
        return 0;
    }

    private String standBy() {
        System.out.println(event("booted"));
        return settings.standby ? started.join() : null;
    }

    private static KafkaConsumer<byte[], byte[]> open(Properties properties) {
        return new KafkaConsumer<>(properties, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    private void rehearse() {
        Properties properties = settings.consumerProperties();
        properties.put("group.id", "rehearsal-" + ProcessHandle.current().pid());
        try (var understudy = open(properties)) {
            understudy.subscribe(List.of(settings.rehearsalTopic));
            while (understudy.assignment().isEmpty()) understudy.poll(POLL_TIMEOUT);
            understudy.assignment().forEach(understudy::position);
            understudy.poll(POLL_TIMEOUT);
        }
    }

    private void pollOnce() {
        application.spend(0);
        ConsumerRecords<byte[], byte[]> records = consumer.poll(POLL_TIMEOUT);
        if (asyncCommitFailure != null) throw asyncCommitFailure;
        if (records.isEmpty() && !commitOwed) return;
        application.resume();
        for (var record : records) {
            application.process(record);
            if (!settings.commit.equals("per-record")) continue;
            var partition = new TopicPartition(record.topic(), record.partition());
            commit(() -> consumer.commitSync(Map.of(partition, new OffsetAndMetadata(record.offset() + 1))));
            application.resume();
        }
        boolean owed = commitOwed;
        commitOwed = false;
        if (settings.commit.equals("async")) consumer.commitAsync(this::onAsyncCommit);
        else if (settings.commit.equals("sync") || owed) commit(consumer::commitSync);
    }

    private void commit(Runnable commitSync) {
        try {
            commitSync.run();
        } catch (CommitFailedException | RebalanceInProgressException | TimeoutException error) {
            commitFailed(error);
            if (settings.onCommitError.equals("crash")) throw error;
        }
    }

    private void onAsyncCommit(Map<TopicPartition, OffsetAndMetadata> offsets, Exception error) {
        if (error == null) return;
        commitFailed(error);
        if (settings.onCommitError.equals("crash")) asyncCommitFailure = new IllegalStateException(error);
    }

    /** Only poll() can repair a membership, so a retry comes after the next one. */
    private void commitFailed(Exception error) {
        report("commit-error", error);
        commitOwed = settings.onCommitError.equals("retry") && !settings.commit.equals("auto");
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        callback("revoked", partitions, "onRevokeMs");
        if (!settings.app.path("commitOnRevoke").asBoolean()) return;
        commit(() -> consumer.commitSync(partitions.stream()
            .collect(Collectors.toMap(partition -> partition, partition -> new OffsetAndMetadata(consumer.position(partition))))));
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
        callback("lost", partitions, "onRevokeMs");
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        callback("assigned", partitions, "onAssignMs");
    }

    private void callback(String type, Collection<TopicPartition> partitions, String durationKey) {
        var membership = consumer.groupMetadata();
        ObjectNode event = event(type).put("generation", membership.generationId()).put("memberId", membership.memberId());
        ObjectNode byTopic = event.putObject("partitions");
        partitions.stream()
            .sorted(Comparator.comparing(TopicPartition::topic).thenComparing(TopicPartition::partition))
            .forEach(partition -> byTopic.withArrayProperty(partition.topic()).add(partition.partition()));
        System.out.println(event);
        if (!partitions.isEmpty()) application.spend(settings.app.path(durationKey).asDouble());
    }

    private void report(String type, Exception error) {
        System.out.println(event(type).put("error", error.getClass().getSimpleName()).put("message", error.getMessage()));
    }

    private ObjectNode event(String type) {
        return Settings.JSON.createObjectNode()
            .put("atMs", System.currentTimeMillis())
            .put("member", settings.member)
            .put("type", type);
    }
}
