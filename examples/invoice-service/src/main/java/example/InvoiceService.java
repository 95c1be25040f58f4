package example;

import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.util.backoff.FixedBackOff;
import tools.jackson.core.JacksonException;

/** Reads orders and writes an invoice for each. An order that cannot be invoiced goes to the topic orders-dlt. */
@SpringBootApplication
public class InvoiceService {
  private static final Logger log = LoggerFactory.getLogger(InvoiceService.class);

  public static void main(String[] args) {
    SpringApplication.run(InvoiceService.class, args);
  }

  @Bean
  DefaultErrorHandler errorHandler(KafkaTemplate<String, String> kafka) {
    var deadLetters = new DeadLetterPublishingRecoverer(kafka);
    var handler = new DefaultErrorHandler((record, error) -> {
      deadLetters.accept(record, error);
      log.warn("dead-lettered {}", record.value());
    }, new FixedBackOff(1_000, 3));
    handler.addNotRetryableExceptions(JacksonException.class, IllegalArgumentException.class);
    handler.setSeekAfterError(false);
    return handler;
  }
}
