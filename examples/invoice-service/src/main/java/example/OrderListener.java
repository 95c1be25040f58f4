package example;

import java.math.BigDecimal;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.stereotype.Component;
import tools.jackson.databind.json.JsonMapper;

@Component
class OrderListener {
  record Order(String orderId, String customer, int quantity, BigDecimal unitPrice) {}

  record Invoice(String orderId, String customer, BigDecimal total) {}

  private static final Logger log = LoggerFactory.getLogger(OrderListener.class);

  private final KafkaTemplate<String, String> kafka;
  private final JsonMapper json;
  private final boolean inBackground;

  OrderListener(
      KafkaTemplate<String, String> kafka,
      JsonMapper json,
      @Value("${invoices.in-background}") boolean inBackground) {
    this.kafka = kafka;
    this.json = json;
    this.inBackground = inBackground;
  }

  @KafkaListener(topics = "orders")
  void onOrder(String text) {
    var order = json.readValue(text, Order.class);
    if (order.quantity() < 1) throw new IllegalArgumentException("The quantity must be at least 1.");
    log.info("order received {}", order.orderId());

    if (!inBackground) {
      sendInvoice(order);
      return;
    }
    // This is a bug: Spring commits the offset once this method returns, and the invoice does not exist yet.
    // The delay stands for a queue of slow work.
    CompletableFuture.delayedExecutor(2, TimeUnit.SECONDS).execute(() -> sendInvoice(order));
  }

  private void sendInvoice(Order order) {
    var total = order.unitPrice().multiply(BigDecimal.valueOf(order.quantity()));
    var invoice = json.writeValueAsString(new Invoice(order.orderId(), order.customer(), total));
    kafka.send("invoices", order.customer(), invoice).join();
    log.info("invoice sent {}", order.orderId());
  }
}
