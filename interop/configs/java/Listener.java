import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.kafka.KafkaAutoConfiguration;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;

/** A Spring Boot application with one listener. It prints the container's own settings, which the client does not log. */
@ImportAutoConfiguration(KafkaAutoConfiguration.class)
public class Listener {
  @KafkaListener(topics = "scans")
  void onRecord(String record) {}

  public static void main(String[] args) {
    var registry = SpringApplication.run(Listener.class, args).getBean(KafkaListenerEndpointRegistry.class);
    var properties = registry.getListenerContainers().iterator().next().getContainerProperties();
    System.out.println("container " + properties.getAckMode() + " " + properties.getIdleBetweenPolls());
  }
}
