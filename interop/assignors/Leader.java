import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Subscription;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.clients.consumer.RoundRobinAssignor;
import org.apache.kafka.clients.consumer.StickyAssignor;
import org.apache.kafka.clients.consumer.internals.AbstractPartitionAssignor;
import org.apache.kafka.clients.consumer.internals.ConsumerProtocol;

/** Answers each line `assignor topic=count… member:subscriptionHex…` with every member's partitions. */
public class Leader {
    public static void main(String[] args) {
        new BufferedReader(new InputStreamReader(System.in)).lines().map(Leader::assign).forEach(System.out::println);
    }

    static String assign(String line) {
        List<String> words = List.of(line.split(" "));
        Map<String, Integer> counts = new HashMap<>();
        Map<String, Subscription> subscriptions = new HashMap<>();
        List<String> members = new ArrayList<>();
        for (String word : words.subList(1, words.size())) {
            String[] pair = word.split("[=:]");
            if (word.contains("=")) {
                counts.put(pair[0], Integer.parseInt(pair[1]));
            } else {
                members.add(pair[0]);
                subscriptions.put(pair[0], decode(HexFormat.of().parseHex(pair[1])));
            }
        }
        counts.keySet().removeIf(topic -> subscriptions.values().stream().noneMatch(s -> s.topics().contains(topic)));
        var assignment = assignor(words.get(0)).assign(counts, subscriptions);
        return members.stream()
            .map(member -> assignment.get(member).stream().map(Object::toString).sorted().collect(Collectors.joining(",")))
            .collect(Collectors.joining(";"));
    }

    static Subscription decode(byte[] bytes) {
        Subscription subscription = ConsumerProtocol.deserializeSubscription(ByteBuffer.wrap(bytes));
        if (!ConsumerProtocol.serializeSubscription(subscription).equals(ByteBuffer.wrap(bytes))) {
            throw new IllegalArgumentException("Java writes other bytes for " + subscription);
        }
        return subscription;
    }

    static AbstractPartitionAssignor assignor(String name) {
        return List.of(new RangeAssignor(), new RoundRobinAssignor(), new StickyAssignor(), new CooperativeStickyAssignor())
            .stream().filter(assignor -> assignor.name().equals(name)).findFirst().orElseThrow();
    }
}
