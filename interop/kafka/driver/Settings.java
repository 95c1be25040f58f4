import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.clients.consumer.RoundRobinAssignor;
import org.apache.kafka.clients.consumer.StickyAssignor;

/** The driver's environment: what the lab gives any program, and three optional variables of its own. */
final class Settings {
    static final ObjectMapper JSON = new ObjectMapper();
    private static final Map<String, String> ASSIGNORS = Map.of(
        "range", RangeAssignor.class.getName(),
        "roundrobin", RoundRobinAssignor.class.getName(),
        "sticky", StickyAssignor.class.getName(),
        "cooperative-sticky", CooperativeStickyAssignor.class.getName());

    final String member = required("MEMBER_NAME");
    final List<String> topics = List.of(required("KAFKA_TOPICS").split(","));
    final String acksFile = System.getenv("REBALANCE_LAB_ACKS");
    /** Wait for `start` on standard input, so that the JVM's boot is no part of a timeline. */
    final boolean standby = System.getenv("DRIVER_STANDBY") != null;
    /** A topic to read first, in a group of its own, so that the client's classes are loaded. */
    final String rehearsalTopic = System.getenv("DRIVER_REHEARSE");
    /** Any part of an AppSpec. */
    final JsonNode app = json("DRIVER_APP");
    private final JsonNode config = json("KAFKA_CONSUMER_CONFIG");
    final String commit = app.path("commit").asText(config.path("enable.auto.commit").asBoolean(true) ? "auto" : "sync");
    final String onCommitError = app.path("onCommitError").asText("continue");

    Settings() throws IOException {}

    /** Settings as the lab writes them, in the form that the Java client takes. */
    static Properties kafkaProperties(JsonNode config) {
        Properties properties = new Properties();
        for (var entry : config.properties()) {
            if (!entry.getValue().isNull()) properties.put(entry.getKey(), text(entry.getValue()));
        }
        properties.computeIfPresent("partition.assignment.strategy", (key, names) ->
            List.of(names.toString().split("\\s*,\\s*")).stream().map(name -> ASSIGNORS.getOrDefault(name, name)).toList());
        return properties;
    }

    Properties consumerProperties() {
        Properties properties = kafkaProperties(config);
        properties.putIfAbsent("client.id", member.replace('/', '-'));
        properties.put("enable.auto.commit", commit.equals("auto"));
        properties.put("bootstrap.servers", required("KAFKA_BOOTSTRAP_SERVERS"));
        properties.put("group.id", required("KAFKA_GROUP_ID"));
        return properties;
    }

    private static String text(JsonNode value) {
        if (!value.isArray()) return value.asText();
        List<String> items = new ArrayList<>();
        value.forEach(item -> items.add(item.asText()));
        return String.join(",", items);
    }

    private static JsonNode json(String variable) throws IOException {
        return JSON.readTree(System.getenv().getOrDefault(variable, "{}"));
    }

    private static String required(String variable) {
        return Objects.requireNonNull(System.getenv(variable), variable + " is not set");
    }
}
