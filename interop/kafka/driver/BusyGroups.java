import com.fasterxml.jackson.databind.JsonNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Runs many consumers and their traffic in one JVM, so that dozens of groups fit on a small machine. Its argument is
 * the bootstrap address. It obeys the JSON lines that interop/cost/host.ts writes to its standard input.
 */
public final class BusyGroups {
    private final String bootstrap;
    private final KafkaProducer<byte[], byte[]> producer;
    private final ScheduledExecutorService traffic = Executors.newSingleThreadScheduledExecutor();
    private final Map<String, PrintWriter> logs = new HashMap<>();
    private final Map<String, BusyMember> members = new HashMap<>();

    private BusyGroups(String bootstrap) {
        this.bootstrap = bootstrap;
        Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "linger.ms", 2);
        producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
    }

    public static void main(String[] args) throws Exception {
        BusyGroups groups = new BusyGroups(args[0]);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        try {
            for (String line; (line = input.readLine()) != null; ) groups.obey(Settings.JSON.readTree(line));
        } catch (Exception error) {
            error.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    private void obey(JsonNode command) throws IOException, ExecutionException, InterruptedException {
        String id = command.path("id").asText();
        switch (command.path("do").asText()) {
            case "produce" -> produce(id, command);
            case "open-log" -> logs.put(id, new PrintWriter(command.path("file").asText()));
            case "close-log" -> {
                logs.remove(id).close();
                System.out.println("done " + id);
            }
            case "start" -> {
                BusyMember member = new BusyMember(command, logs.get(command.path("log").asText()));
                members.put(id, member);
                member.start();
            }
            case "stop" -> members.remove(id).stop();
            case "kill" -> members.remove(id).kill();
            default -> throw new IllegalArgumentException("Unknown command: " + command);
        }
    }

    /** As in the lab, each partition gets a batch at a fixed interval, at a phase of its own. */
    private void produce(String topic, JsonNode spec) throws ExecutionException, InterruptedException {
        int partitions = spec.path("partitions").asInt();
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", bootstrap))) {
            NewTopic created = new NewTopic(topic, partitions, (short) 1);
            admin.createTopics(List.of(created.configs(Map.of("message.timestamp.type", "LogAppendTime")))).all().get();
        }
        long everyMs = spec.path("batchEveryMs").asLong();
        double perBatch = spec.path("rate").asDouble() * everyMs / 1000 / partitions;
        Random phases = new Random(topic.hashCode());
        for (int index = 0; index < partitions; index++) {
            int partition = index;
            double[] owed = {(double) index / partitions};
            traffic.scheduleAtFixedRate(() -> {
                for (owed[0] += perBatch; owed[0] >= 1; owed[0]--) {
                    producer.send(new ProducerRecord<>(topic, partition, null, new byte[1]));
                }
            }, phases.nextLong(everyMs), everyMs, TimeUnit.MILLISECONDS);
        }
        System.out.println("done " + topic);
    }
}
