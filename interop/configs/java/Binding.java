import java.util.function.Consumer;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.cloud.stream.config.ListenerContainerCustomizer;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;

/** A Spring Cloud Stream application with the binding scans-in-0. It prints the same line as Listener. */
@EnableAutoConfiguration
public class Binding {
  @Bean
  Consumer<String> scans() {
    return record -> {};
  }

  @Bean
  ListenerContainerCustomizer<AbstractMessageListenerContainer<?, ?>> printer() {
    return (container, topic, group) -> {
      var properties = container.getContainerProperties();
      System.out.println("container " + properties.getAckMode() + " " + properties.getIdleBetweenPolls());
    };
  }

  public static void main(String[] args) {
    SpringApplication.run(Binding.class, args);
  }
}
